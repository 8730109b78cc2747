---
- name: Share a secret
  ansible.builtin.include_role:
    name: rackrail.vllm.secret
  vars:
    secret_path: "{{ service_step.path }}"
    secret_copy: "{{ service_step['copy'] }}"
    secret_hosts: "{{ service_step.hosts }}"
    secret_given: "{{ service_secrets.api_key if service_step.is_api_key else '' }}"
