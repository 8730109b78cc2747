---
- name: Converge
  ansible.builtin.import_playbook: ../../site.yml
  vars:
    rackrail_monitoring: {host: node1, image: "prometheus:1"}
    rackrail_gateway: {hosts: node2}
