---
- name: Find each node's first error
  rackrail.vllm.first_error:
    service: "{{ service_step.subject }}"
  register: service_log
