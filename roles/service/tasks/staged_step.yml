---
- name: Take a step of a service that has not failed
  any_errors_fatal: false
  block:
    - name: Take the step {{ service_step.tasks }}
      ansible.builtin.include_tasks: steps/{{ service_step.tasks }}.yml
      when: service_step_is_due and service_obstacles | length == 0
  rescue:
    - name: Note the failure
      ansible.builtin.import_tasks: note_failure.yml
