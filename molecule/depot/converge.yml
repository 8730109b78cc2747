---
- name: Converge
  ansible.builtin.import_playbook: ../../site.yml
  vars:
    rackrail_depot: ../depot
