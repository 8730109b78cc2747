---
- name: Note what the nodes that are down or drained will miss
  rackrail.vllm.watchdog:
    state: missed
    hosts: "{{ service_step.absent }}"
    services: ["{{ service_step.subject }}"]
    since: "{{ service_step.since }}"
