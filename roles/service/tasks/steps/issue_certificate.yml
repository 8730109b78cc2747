---
- name: Issue the door's certificate
  ansible.builtin.set_fact:
    service_certificate: "{{ secret_authority | rackrail.vllm.issue_certificate(service_step.names) }}"
  run_once: true
  no_log: true
