---
- name: "{{ service_step.title }}"
  rackrail.vllm.release:
    service: "{{ service_step.subject }}"
    state: "{{ service_step.action }}"
    number: "{{ service_step.release | default(omit) }}"
    probe: "{{ service_step.probe | default(omit) }}"
    timeout: "{{ service_step.timeout | default(omit) }}"
    cover: "{{ service_step.cover | default(omit) }}"
