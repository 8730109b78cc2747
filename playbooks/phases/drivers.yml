---
- name: Install the drivers
  tags: [prepare]
  block:
    - name: Give the nodes their proxy and their depot
      ansible.builtin.include_tasks: ../tasks/component.yml
      loop: "{{ rackrail_plan.work.phases.downloads }}"
      loop_control: {loop_var: phase_component, label: "{{ phase_component.role }}"}
      tags: [always]

    - name: Give the machines their drivers, firmware and tuning
      ansible.builtin.include_tasks: ../tasks/machine.yml
      when: "'machine' in rackrail_plan.work.awaits"
      tags: [always]

    # A reboot can start a newer kernel, and a NIC shows its firmware only once it has a driver.
    - name: Do what has come to light since
      ansible.builtin.include_tasks: ../tasks/machine.yml
      when: "'machine' in rackrail_plan.work.awaits and not ansible_check_mode"
      tags: [always]
