---
- name: Let the service finish its requests
  rackrail.vllm.release:
    steps: [{service: "{{ service_name }}", state: emptied}]

- name: Make sure that the service is {{ service_state }}
  rackrail.vllm.release:
    steps: [{service: "{{ service_name }}", state: "{{ service_state }}"}]
