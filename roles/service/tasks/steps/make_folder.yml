---
- name: Make the folder {{ service_step.path }}
  ansible.builtin.file:
    path: "{{ service_step.path }}"
    state: directory
    mode: u+rwx
