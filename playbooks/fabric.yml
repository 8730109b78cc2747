---
- name: Plan
  ansible.builtin.import_playbook: plan.yml
  vars:
    plan_locks: true

- name: Join the nodes
  hosts: "{{ hostvars.localhost.plan_reached | default('gpu_nodes') }}"
  become: true
  gather_facts: false
  any_errors_fatal: true
  tags: [fabric]
  tasks:
    - name: Give them their rails, names and firewalls
      ansible.builtin.include_tasks: tasks/component.yml
      loop: "{{ rackrail_plan.work.phases.fabric }}"
      loop_control: {loop_var: phase_component, label: "{{ phase_component.role }}"}
      tags: [always]

    - name: Prove the rails
      ansible.builtin.include_role:
        name: rackrail.vllm.fabric
      vars:
        fabric_stages: [packets, bandwidth]
        fabric_requested: false
      when: not ansible_check_mode and not rackrail_plan.work.changes_rails

- name: Report what is left undone
  ansible.builtin.import_playbook: plays/conclude.yml
