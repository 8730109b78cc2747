---
- name: Have a plan
  ansible.builtin.include_role:
    name: rackrail.vllm.plan
  vars:
    plan_locks: true
  when: rackrail_plan is undefined

- name: Refuse to change rails beneath other services
  ansible.builtin.fail:
    msg: "services.{{ service_name }}: its nodes' rails change, which takes every service's replicas in turn. Run site.yml."
  run_once: true
  when: rackrail_plan.work.changes_rails

- name: Refuse a service that the inventory does not have
  rackrail.vllm.refuse:
    msg: "There is no service {{ service_name }}. There are: {{ rackrail_cluster.services | join(', ') or 'none' }}."
  run_once: true
  when: service_name not in rackrail_cluster.services

- name: Run the watchdog
  ansible.builtin.include_role:
    name: rackrail.vllm.watchdog
  when: "'watchdog' in rackrail_plan.hosts[inventory_hostname].todo"

- name: Roll out {{ service_name }}
  ansible.builtin.import_tasks: rollout.yml
  vars:
    service_steps: "{{ rackrail_plan.work.steps | selectattr('service', 'in', ['', service_name]) }}"
