---
- name: Let other replicas finish their requests
  rackrail.vllm.release:
    service: "{{ service_other }}"
    state: drained
  loop: "{{ service_step.replicas[inventory_hostname] }}"
  loop_control:
    loop_var: service_other

- name: Stop them
  rackrail.vllm.release:
    service: "{{ service_other }}"
    state: "{{ service_step.state }}"
  loop: "{{ service_step.replicas[inventory_hostname] }}"
  loop_control:
    loop_var: service_other
