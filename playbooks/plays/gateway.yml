---
# serve.yml runs this before and after the rollout, and says which with gateway_is_last.
- name: Plan the gateway
  hosts: "{{ hostvars.localhost.plan_reached | default('gpu_nodes') }}"
  become: true
  gather_facts: false
  any_errors_fatal: true
  tags: [serve, gateway]
  tasks:
    - name: Gather its keys, and choose its hosts
      ansible.builtin.include_role:
        name: rackrail.vllm.gateway
        tasks_from: prepare
      when: "'gateway' in rackrail_plan.work.shared"

- name: Run the gateway
  hosts: "{{ hostvars.localhost.gateway_work.hosts | default({}) | list or '!all' }}"
  become: true
  gather_facts: false
  any_errors_fatal: true
  tags: [serve, gateway]
  roles:
    - role: rackrail.vllm.gateway
