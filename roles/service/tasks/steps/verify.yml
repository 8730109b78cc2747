---
- name: "{{ service_step.title }}"
  rackrail.vllm.verify_endpoints:
    replicas: ["{{ service_step.question }}"]
