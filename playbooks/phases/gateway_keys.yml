---
# It runs before the rollout and after it. The play says which with gateway_is_last.
- name: Plan the gateway
  tags: [serve, gateway]
  block:
    - name: Gather its keys, and choose its hosts
      ansible.builtin.include_role:
        name: rackrail.vllm.gateway
        tasks_from: prepare
      when: "'gateway' in rackrail_plan.work.shared"
