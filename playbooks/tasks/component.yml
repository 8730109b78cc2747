---
- name: Run {{ phase_component.role }}
  ansible.builtin.include_role:
    name: rackrail.vllm.{{ phase_component.role }}
    apply:
      tags: "{{ phase_component.tags }}"
  when: inventory_hostname in phase_component.hosts
  tags: "{{ phase_component.tags }}"
