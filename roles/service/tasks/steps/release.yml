---
- name: "{{ service_step.title }}"
  rackrail.vllm.release:
    steps: "{{ service_step.steps[inventory_hostname] }}"
    spec: "{{ service_spec or omit }}"
    secret_env: "{{ service_secrets.env if service_spec else omit }}"
    reference: "{{ service_reference.content | default(omit) if service_step.has_reference else omit }}"
  vars:
    service_spec: "{{ service_step.specs[inventory_hostname] | default(none) }}"
