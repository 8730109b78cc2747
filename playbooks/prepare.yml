---
- name: Plan
  ansible.builtin.import_playbook: plan.yml
  vars:
    plan_locks: true
    plan_adopts: true

- name: Install the drivers
  hosts: "{{ hostvars.localhost.plan_reached | default('gpu_nodes') }}"
  become: true
  gather_facts: false
  any_errors_fatal: true
  tags: [prepare]
  tasks:
    - name: Give the nodes their proxy and their depot
      ansible.builtin.include_tasks: tasks/component.yml
      loop: "{{ rackrail_plan.work.phases.downloads }}"
      loop_control: {loop_var: phase_component, label: "{{ phase_component.role }}"}
      tags: [always]

    - name: Give the machines their drivers, firmware and tuning
      ansible.builtin.include_tasks: tasks/machine.yml
      when: "'machine' in rackrail_plan.work.awaits"
      tags: [always]

    # A reboot can start a newer kernel, and a NIC shows its firmware only once it has a driver.
    - name: Do what has come to light since
      ansible.builtin.include_tasks: tasks/machine.yml
      when: "'machine' in rackrail_plan.work.awaits and not ansible_check_mode"
      tags: [always]

- name: Prepare the nodes
  hosts: "{{ hostvars.localhost.plan_reached | default('gpu_nodes') }}"
  become: true
  gather_facts: false
  any_errors_fatal: true
  tags: [prepare]
  roles:
    # Also when only a later stage is asked for: nothing is downloaded to or started on a node that is unfit.
    - role: rackrail.vllm.check
      check_gate: true
      tags: [check, serve, engine, model, service]
  tasks:
    - name: Give them the membership map, packages and Docker
      ansible.builtin.include_tasks: tasks/component.yml
      loop: "{{ rackrail_plan.work.phases.prepare }}"
      loop_control: {loop_var: phase_component, label: "{{ phase_component.role }}"}
      tags: [always]

- name: Report what is left undone
  ansible.builtin.import_playbook: plays/conclude.yml
