---
- name: Tidy up, unless a service has failed or lost its head
  tags: [service]
  block:
    - name: Tidy up after replicas, doors and addresses that have left nodes
      ansible.builtin.include_tasks: ../tasks/tidy.yml
      when: service_failed is undefined and rackrail_plan.work.unchanged | list is subset(ansible_play_hosts)
