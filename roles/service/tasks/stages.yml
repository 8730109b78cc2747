---
- name: Take the stages
  ansible.builtin.include_tasks: "{{ 'stage' if service_stage.service else 'rollout' }}.yml"
  loop: "{{ service_stages }}"
  loop_control:
    loop_var: service_stage
    label: "{{ service_stage.service }}"
  vars:
    service_steps: "{{ service_all_steps[service_stage.start : service_stage.end] }}"
