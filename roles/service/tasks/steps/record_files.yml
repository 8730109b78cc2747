---
- name: Record which files are the release's own
  rackrail.vllm.release:
    service: "{{ service_step.subject }}"
    state: recorded
    number: "{{ service_step.release }}"
    record: "{{ service_step.records[inventory_hostname] }}"
