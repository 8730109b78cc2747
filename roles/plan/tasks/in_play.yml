---
- name: Discover and plan
  ansible.builtin.import_tasks: plan.yml

- name: Go on without the nodes that are down
  ansible.builtin.meta: end_host
  when: inventory_hostname in rackrail_plan.work.occasion.down
