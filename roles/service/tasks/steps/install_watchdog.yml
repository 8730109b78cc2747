---
- name: Have the watchdog, which finishes an update that is cut off
  rackrail.vllm.release:
    service: "{{ service_step.subject }}"
    state: watched
