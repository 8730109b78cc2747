---
- name: Take the front door off the nodes that have left the service
  rackrail.vllm.front_door:
    service: "{{ service_step.subject }}"
    state: absent
