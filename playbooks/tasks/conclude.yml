---
- name: End red if a node was not reached, or a service has failed  # noqa: run-once[task]
  rackrail.vllm.conclude:
    failures: "{{ conclude_failures }}"
    failed: "{{ service_failed | default([]) }}"
  vars:
    conclude_failures: "{{ rackrail_plan.work.failures + [rackrail_plan.work.shared.gateway.failure | default(none)] | select }}"
  run_once: true
  any_errors_fatal: true
  when: conclude_failures | length > 0 or service_failed is defined
  tags: [always]
