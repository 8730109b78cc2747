---
# -e rackrail_only=NAME,NAME also clears those nodes, whatever their state.
- name: Plan
  ansible.builtin.import_playbook: plan.yml
  vars:
    plan_locks: true
    plan_purpose: repair

- name: Find the nodes that are dead, unfit or fixed
  hosts: "{{ query('rackrail.vllm.nodes', 'reached') }}"
  become: true
  gather_facts: false
  any_errors_fatal: true
  tasks:
    - name: Ask the unreachable nodes from their peers
      rackrail.vllm.watchdog:
        state: asked
        hosts: "{{ rackrail_plan.work.occasion.down | list }}"
      register: repair_asked
      when: rackrail_plan.work.occasion.down | length > 0

    - name: Choose the nodes  # noqa: run-once[task]
      rackrail.vllm.repair:
        named: "{{ rackrail_only | default('') | split(',') | select }}"
        answering: "{{ ansible_play_hosts | map('extract', hostvars, 'repair_asked') | map(attribute='answering', default=[]) | flatten }}"
      register: repair_nodes
      run_once: true

    - name: Take a fixed node back
      rackrail.vllm.maintenance:
        state: resumed
      when: inventory_hostname in repair_nodes.mended

    - name: Plan the moves
      ansible.builtin.include_role:
        name: rackrail.vllm.plan
      vars:
        plan_again: true
        plan_focus: "{{ repair_nodes.evacuated }}"
      when: (repair_nodes.evacuated + repair_nodes.mended) | length > 0

- name: Start the replicas in their new places, and bring returning nodes up to date
  ansible.builtin.import_playbook: site.yml
