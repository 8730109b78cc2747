---
- name: Plan
  ansible.builtin.import_playbook: plan.yml
  vars:
    plan_locks: true

- name: Join the nodes
  hosts: gpu_nodes
  become: true
  gather_facts: false
  any_errors_fatal: true
  tags: [fabric]
  roles:
    - role: rackrail.vllm.rails
      # Under a running engine they change in its turn, in serve.yml.
      when:
        - "'rails' in rackrail_plan.hosts[inventory_hostname].todo"
        - inventory_hostname not in rackrail_plan.work.rail_changes
      tags: [rails]
    - role: rackrail.vllm.roce
      when: "'roce' in rackrail_plan.hosts[inventory_hostname].todo"
      tags: [rails, roce]
    - role: rackrail.vllm.hosts
      when: "'hosts' in rackrail_plan.hosts[inventory_hostname].todo and (ansible_check_mode or not rackrail_plan.work.rail_changes)"
      tags: [hosts]
    - role: rackrail.vllm.firewall
      when: "'firewall' in rackrail_plan.hosts[inventory_hostname].todo"
      tags: [firewall]
    - role: rackrail.vllm.perftest
      when: "'perftest' in rackrail_plan.hosts[inventory_hostname].todo"
      tags: [perftest]
  tasks:
    - name: Prove the rails
      ansible.builtin.include_role:
        name: rackrail.vllm.fabric
      vars:
        fabric_stages: [packets, bandwidth]
        fabric_requested: false
      when: not ansible_check_mode and not rackrail_plan.work.rail_changes
