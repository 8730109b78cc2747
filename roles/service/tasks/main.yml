---
- name: Make sure that the service is {{ service_state }}
  ansible.builtin.include_tasks: "{{ service_state if service_state in ['present', 'previous'] else 'retire' }}.yml"
