---
- name: Have a plan
  ansible.builtin.include_role:
    name: rackrail.vllm.plan
  vars:
    plan_locks: true
  when: service_state == 'present' and rackrail_plan is undefined

- name: Have the cluster's certificate authority
  ansible.builtin.include_role:
    name: rackrail.vllm.secret
    tasks_from: authority
  when: service_state == 'present' and rackrail_plan.work.authority is not none and secret_authority is undefined

- name: Find the previous release
  ansible.builtin.include_tasks: look_back.yml
  when: service_state == 'previous'

- name: Roll out {{ service_name }}
  ansible.builtin.include_tasks: rollout.yml
  when: service_state in ['present', 'previous'] and inventory_hostname in service_rollout.hosts

- name: Let the service finish its requests
  rackrail.vllm.release:
    service: "{{ service_name }}"
    state: emptied
  when: service_state in ['stopped', 'absent']

- name: Make sure that the service is {{ service_state }}
  rackrail.vllm.release:
    service: "{{ service_name }}"
    state: "{{ service_state }}"
  when: service_state in ['stopped', 'absent']
