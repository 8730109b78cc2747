---
- name: Check the settings  # noqa: run-once[task]
  rackrail.vllm.settings:
  register: rackrail_cluster
  run_once: true
  any_errors_fatal: true

- name: Ask the node about its services
  rackrail.vllm.status:
    timeout: "{{ survey_timeout }}"
  register: survey_report
  ignore_unreachable: true
  # It would end the play even for a host that is ignored.
  any_errors_fatal: false

- name: See that the nodes are this cluster's
  ansible.builtin.import_role:
    name: rackrail.vllm.plan
    tasks_from: identify
  vars:
    plan_reports_in: survey_report

- name: Join the reports  # noqa: run-once[task]
  ansible.builtin.set_fact:
    survey: "{{ rackrail_cluster | rackrail.vllm.service_status(survey_reports) }}"
  vars:
    survey_reports: "{{ hostvars | rackrail.vllm.by_host(ansible_play_hosts, 'survey_report') }}"
  run_once: true
