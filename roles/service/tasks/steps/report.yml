---
- name: Report why the start failed
  ansible.builtin.fail:
    msg: |-
      {{ service_verdict | rackrail.vllm.failure_message(service_step.subject, service_logs) }}
        {{ service_step.outcome }}
  vars:
    service_logs: "{{ hostvars | rackrail.vllm.by_host(service_step.hosts, 'service_log') }}"
  run_once: true
