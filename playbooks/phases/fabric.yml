---
- name: Join the nodes
  tags: [fabric]
  block:
    - name: Give them their rails, names and firewalls
      ansible.builtin.include_tasks: ../tasks/component.yml
      loop: "{{ rackrail_plan.work.phases.fabric }}"
      loop_control: {loop_var: phase_component, label: "{{ phase_component.role }}"}
      tags: [always]
