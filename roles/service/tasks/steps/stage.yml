---
- name: Write release {{ service_step.release }}
  rackrail.vllm.release:
    service: "{{ service_step.subject }}"
    state: staged
    number: "{{ service_step.release }}"
    spec: "{{ service_spec }}"
    secret_env: "{{ service_secrets.env }}"
  vars:
    service_spec: "{{ service_step.specs[inventory_hostname] }}"
