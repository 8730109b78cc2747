---
- name: Take the step {{ service_step.tasks }}
  ansible.builtin.include_tasks: steps/{{ service_step.tasks }}.yml
  when: service_step_is_due
