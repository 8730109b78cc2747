---
# -e upgrade_updates=false leaves the system's security updates out. -e service_force=true accepts an outage.
- name: Plan
  ansible.builtin.import_playbook: plan.yml
  vars:
    plan_locks: true
    plan_purpose: upgrade

- name: Upgrade the nodes, one replica at a time
  hosts: "{{ query('rackrail.vllm.nodes', 'reached') }}"
  become: true
  gather_facts: false
  any_errors_fatal: true
  tasks:
    - name: Give the nodes their proxy and their depot
      ansible.builtin.include_tasks: tasks/component.yml
      loop: "{{ rackrail_plan.work.phases.downloads }}"
      loop_control: {loop_var: phase_component, label: "{{ phase_component.role }}"}

    - name: Look for security updates
      rackrail.vllm.upgrade_step:
        state: listed
      register: upgrade_listed
      when: upgrade_updates | default(true) | bool

    - name: See what serves
      ansible.builtin.import_tasks: tasks/survey_all.yml

    - name: Put the nodes in order  # noqa: run-once[task]
      rackrail.vllm.upgrade:
        status: "{{ survey }}"
        listed_in: upgrade_listed
        force: "{{ service_force | default(false) }}"
      register: upgrade_order
      run_once: true

    - name: Say what is to change
      ansible.builtin.debug:
        msg: "{{ upgrade_order.notices }}"
      when: inventory_hostname == ansible_play_hosts | first

    - name: Upgrade a batch
      ansible.builtin.include_tasks: tasks/upgrade_batch.yml
      loop: "{{ [] if ansible_check_mode else upgrade_order.batches }}"
      loop_control: {loop_var: upgrade_batch, label: "{{ upgrade_batch.hosts | join(', ') }}"}

- name: Report what is left undone
  ansible.builtin.import_playbook: plays/conclude.yml
