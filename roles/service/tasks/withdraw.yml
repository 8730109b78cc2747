---
- name: Let their requests finish
  rackrail.vllm.release:
    service: "{{ service_other }}"
    state: drained
  loop: "{{ service_others }}"
  loop_control:
    loop_var: service_other

- name: Stop them
  rackrail.vllm.release:
    service: "{{ service_other }}"
    state: "{{ service_fate }}"
  loop: "{{ service_others }}"
  loop_control:
    loop_var: service_other
