---
- name: Keep the nodes that are down out of the later plays
  ansible.builtin.set_fact:
    plan_reached: "{{ ['gpu_nodes'] + rackrail_plan.work.occasion.down | map('regex_replace', '^', '!') }}"
  delegate_to: localhost
  delegate_facts: true
  run_once: true

- name: Keep them out of the rest of this one
  ansible.builtin.meta: end_host
  when: inventory_hostname in rackrail_plan.work.occasion.down
