---
# A lost node must not keep the others from being put back.
- name: Take the steps for the failure
  ansible.builtin.include_tasks:
    file: step.yml
    apply:
      ignore_unreachable: true
      any_errors_fatal: false
  loop: "{{ range(service_steps[service_index].on_failure | length) | list }}"
  loop_control:
    loop_var: service_recovery_index
  vars:
    service_step: "{{ service_recovery_step }}"
