---
# One trial of `rackrail tune`: -e '{rackrail_trial: {service: NAME, layout: {...}, args: {...}}}'.
- name: Plan
  ansible.builtin.import_playbook: plan.yml
  vars:
    plan_locks: true

- name: Run a service with the trial's settings
  hosts: "{{ query('rackrail.vllm.nodes', 'reached') }}"
  become: true
  gather_facts: false
  any_errors_fatal: true
  roles:
    - role: rackrail.vllm.firewall
      when: "'firewall' in rackrail_plan.hosts[inventory_hostname].todo"
    - role: rackrail.vllm.service
      vars:
        service_name: "{{ rackrail_plan.work.trial.service }}"
