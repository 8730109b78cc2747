---
- name: Prepare the nodes
  ansible.builtin.import_playbook: prepare.yml
  vars:
    conclude_later: true

- name: Join them
  ansible.builtin.import_playbook: fabric.yml
  vars:
    conclude_later: true

- name: Mount the shared storage
  ansible.builtin.import_playbook: storage.yml
  vars:
    conclude_later: true

- name: Serve the models
  ansible.builtin.import_playbook: serve.yml
