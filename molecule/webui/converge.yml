---
- name: Converge
  ansible.builtin.import_playbook: ../../site.yml
  vars:
    rackrail_webui: {host: node2, image: "open-webui:1"}
