---
# Every host includes every step: Ansible would change their order if each host chose its own here.
- name: Take the steps
  ansible.builtin.include_tasks:
    file: step.yml
    apply:
      any_errors_fatal: true
  loop: "{{ range(service_steps | length) | list }}"
  loop_control:
    loop_var: service_index
  vars:
    service_step: "{{ service_steps[service_index] }}"
