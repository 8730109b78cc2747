---
- name: End red if a replica was left out, or a service has failed  # noqa: run-once[task]
  rackrail.vllm.conclude:
    failures: "{{ service_left | default([]) }}"
    failed: "{{ service_failed | default([]) }}"
  run_once: true
