---
- name: "{{ service_step.subject }}: verify the endpoint"
  rackrail.vllm.verify_endpoints:
    replicas: ["{{ service_step.question }}"]
