---
- name: Report why the start failed
  ansible.builtin.import_tasks: ../fail.yml
  vars:
    service_logs: "{{ hostvars | rackrail.vllm.by_host(service_step.hosts, 'service_log') }}"
    service_failure: |-
      {{ service_verdict | rackrail.vllm.failure_message(service_step.subject, service_logs) }}
        {{ service_step.outcome }}
