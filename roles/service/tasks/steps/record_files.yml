---
- name: Record which files are the release's own
  rackrail.vllm.release_files:
    service: "{{ service_step.subject }}"
    number: "{{ service_step.release }}"
    record: "{{ service_step.records[inventory_hostname] }}"
