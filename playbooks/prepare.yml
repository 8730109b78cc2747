---
- name: Plan
  ansible.builtin.import_playbook: plan.yml
  vars:
    plan_locks: true
    plan_adopts: true

- name: Install the drivers
  hosts: gpu_nodes
  become: true
  gather_facts: false
  any_errors_fatal: true
  tags: [prepare]
  roles:
    # Whatever else runs may have to download.
    - role: rackrail.vllm.proxy
      when: "'proxy' in rackrail_plan.hosts[inventory_hostname].todo"
      tags: [always]
    - role: rackrail.vllm.depot
      when: "'depot' in rackrail_plan.hosts[inventory_hostname].todo"
      tags: [always]
  tasks:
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
  hosts: gpu_nodes
  become: true
  gather_facts: false
  any_errors_fatal: true
  tags: [prepare]
  roles:
    # Also when only a later stage is asked for: nothing is downloaded to or started on a node that is unfit.
    - role: rackrail.vllm.check
      check_gate: true
      tags: [check, serve, engine, model, service]
    - role: rackrail.vllm.membership
      when: "'membership' in rackrail_plan.hosts[inventory_hostname].todo"
      tags: [always]
    - role: rackrail.vllm.packages
      when: "'packages' in rackrail_plan.hosts[inventory_hostname].todo"
      tags: [packages]
    - role: rackrail.vllm.docker
      when: "'docker' in rackrail_plan.hosts[inventory_hostname].todo"
      tags: [docker]
