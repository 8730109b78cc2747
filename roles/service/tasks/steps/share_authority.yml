---
- name: Have the cluster's certificate authority
  ansible.builtin.include_role:
    name: rackrail.vllm.secret
    tasks_from: authority
