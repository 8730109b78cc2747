---
- name: Stop the servers, and take the measurements
  rackrail.vllm.fabric_probe:
    run: "{{ fabric_result.run }}"
    stage: "{{ fabric_result.stage }}"
    step: finish
  register: fabric_measured
  when: inventory_hostname in fabric_result.hosts
