---
- name: Prove the rails, for replicas that are new
  ansible.builtin.include_role:
    name: rackrail.vllm.fabric
    apply:
      tags: [fabric]
  vars:
    fabric_stages: [packets, bandwidth]
    fabric_requested: false
  when: not ansible_check_mode and not rackrail_plan.work.changes_rails
  tags: [fabric]
