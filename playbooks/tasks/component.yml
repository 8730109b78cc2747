---
- name: Run {{ component.role }}
  ansible.builtin.include_role:
    name: rackrail.vllm.{{ component.role }}
    apply:
      tags: "{{ component.tags }}"
  when: inventory_hostname in component.hosts
  tags: "{{ component.tags }}"
