---
- name: Prepare the nodes
  tags: [prepare]
  block:
    - name: Give them the membership map, packages and Docker
      ansible.builtin.include_tasks: ../tasks/component.yml
      loop: "{{ rackrail_plan.work.phases.prepare }}"
      loop_control: {loop_var: phase_component, label: "{{ phase_component.role }}"}
      tags: [always]
