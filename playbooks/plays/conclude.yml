---
# Each stage of site.yml ends with this, but there only the last one reports.
- name: Report what is left undone
  hosts: "{{ hostvars.localhost.plan_reached | default('gpu_nodes') }}"
  gather_facts: false
  any_errors_fatal: true
  tasks:
    - name: End red if a node was not reached, or a service has failed  # noqa: run-once[task]
      rackrail.vllm.conclude:
        failures: "{{ conclude_failures }}"
        failed: "{{ service_failed | default([]) }}"
      vars:
        conclude_failures: "{{ rackrail_plan.work.failures + [rackrail_plan.work.shared.gateway.failure | default(none)] | select }}"
      run_once: true
      when: not conclude_later | default(false) and (conclude_failures | length > 0 or service_failed is defined)
      tags: [always]
