---
- name: Tell the watchdog what is left to do if this run ends
  rackrail.vllm.release:
    service: "{{ service_other }}"
    state: pending
    update: "{{ service_step.updates[inventory_hostname][service_other] or omit }}"
  loop: "{{ service_step.updates[inventory_hostname] | list }}"
  loop_control:
    loop_var: service_other
