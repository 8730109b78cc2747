---
# serve.yml runs this before and after the rollout, and says which with gateway_is_last.
- name: Run the gateway
  hosts: "{{ hostvars.localhost.gateway_work.hosts | default({}) | list or '!all' }}"
  become: true
  gather_facts: false
  any_errors_fatal: true
  tags: [serve, gateway]
  roles:
    - role: rackrail.vllm.gateway
