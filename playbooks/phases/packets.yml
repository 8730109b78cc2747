---
- name: Send packets on every rail
  ansible.builtin.import_role:
    name: rackrail.vllm.fabric
    tasks_from: packets
  vars:
    fabric_stages: [packets]
    fabric_requested: false
  tags: [fabric]
