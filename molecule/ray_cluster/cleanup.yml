---
- name: Remove the cluster
  ansible.builtin.import_playbook: ../../playbooks/remove.yml
  vars:
    rackrail_only: work
