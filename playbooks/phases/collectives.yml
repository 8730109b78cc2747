---
- name: Prove the fabric from inside the engines, before a first start
  tags: [fabric, serve]
  block:
    - name: Test verbs, an all-reduce and MoRI
      ansible.builtin.include_role:
        name: rackrail.vllm.fabric
      vars:
        fabric_stages: [verbs, all_reduce, mori]
        fabric_requested: false
      when:
        - rackrail_plan.work.fabric.replicas | selectattr('is_new') | length > 0
        - not ansible_check_mode and not rackrail_plan.work.changes_rails
