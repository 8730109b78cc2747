---
# Included, not imported: a skipped task would overwrite the result that it registers.
- name: Discover and plan
  ansible.builtin.include_tasks:
    file: in_play.yml
    apply:
      tags: [always]
  when: rackrail_plan is undefined or plan_again | bool
  tags: [always]
