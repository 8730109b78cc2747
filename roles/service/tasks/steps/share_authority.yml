---
- name: Have the cluster's certificate authority
  ansible.builtin.include_role:
    name: rackrail.vllm.secret
    tasks_from: authority
  # Each use of the role has this step, and a second new authority would replace the first.
  when: secret_authority is undefined
