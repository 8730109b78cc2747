---
- name: Store the membership map
  rackrail.vllm.membership:
    map: "{{ membership_map }}"
    node: "{{ inventory_hostname }}"
    adopt: "{{ membership_adopt }}"
