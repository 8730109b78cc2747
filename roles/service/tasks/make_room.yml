---
- name: Have the nodes start again what stops only for their rails, if this run ends first
  rackrail.vllm.release:
    service: "{{ service_other }}"
    state: pending
    update: "{{ service_work.put_back[inventory_hostname][service_other] }}"
  loop: "{{ service_work.in_the_way[inventory_hostname] | intersect(service_work.bystanders) }}"
  loop_control:
    loop_var: service_other

- name: Stop them
  ansible.builtin.import_tasks: withdraw.yml
  vars:
    service_others: "{{ service_work.in_the_way[inventory_hostname] }}"
    service_fate: halted
