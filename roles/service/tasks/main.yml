---
- name: Make sure that the service is {{ service_state }}
  ansible.builtin.include_tasks: "{{ {'present': 'present', 'previous': 'previous', 'restarted': 'previous'}.get(service_state, 'retire') }}.yml"
