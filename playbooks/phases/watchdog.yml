---
# Before any key changes, so that a node that is down can learn of it however the run ends.
- name: Run the watchdogs
  tags: [serve]
  block:
    - name: Give each its roster
      ansible.builtin.include_tasks: ../tasks/component.yml
      loop: "{{ rackrail_plan.work.phases.watchdog }}"
      loop_control: {loop_var: phase_component, label: "{{ phase_component.role }}"}
      tags: [always]
