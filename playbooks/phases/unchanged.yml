---
- name: Go on if one does not answer, and end red later
  tags: [service]
  any_errors_fatal: false
  block:
    - name: Verify the services that have not changed
      rackrail.vllm.verify_endpoints:
        replicas: "{{ rackrail_plan.work.unchanged[inventory_hostname] }}"
      register: unchanged_verdict
      when: inventory_hostname in rackrail_plan.work.unchanged
  rescue:
    - name: Note which have failed  # noqa: run-once[task]
      ansible.builtin.set_fact:
        service_failed: "{{ service_failed | default([]) | union(unchanged_verdicts | map(attribute='failed_services', default=[]) | flatten) }}"
      vars:
        unchanged_verdicts: "{{ (hostvars | rackrail.vllm.by_host(rackrail_plan.work.unchanged, 'unchanged_verdict')).values() }}"
      run_once: true
