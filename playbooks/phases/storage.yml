---
- name: Mount the shared storage
  tags: [storage]
  block:
    - name: Export and mount the share
      ansible.builtin.include_tasks: ../tasks/component.yml
      loop: "{{ rackrail_plan.work.phases.storage }}"
      loop_control: {loop_var: phase_component, label: "{{ phase_component.role }}"}
      tags: [always]

    - name: Plan again, now that the share can be read
      ansible.builtin.include_role:
        name: rackrail.vllm.plan
      vars:
        plan_again: true
      when: "'storage' in rackrail_plan.work.awaits and not ansible_check_mode"
