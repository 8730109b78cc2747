---
# Sets `survey` for the whole cluster: what serves outside --limit decides whether a node within it may go down.
- name: Ask the node about its services
  rackrail.vllm.status:
    timeout: 0
  register: survey_report
  ignore_unreachable: true
  any_errors_fatal: false

- name: Ask the nodes outside --limit, and the gateway's hosts  # noqa: run-once[task]
  rackrail.vllm.status:
    timeout: 0
  delegate_to: "{{ item }}"
  loop: "{{ (groups.gpu_nodes + rackrail_cluster.gateway.hosts | default([]) | list) | difference(ansible_play_hosts + survey_down) }}"
  vars:
    survey_down: "{{ rackrail_plan.work.occasion.down | default({}) | list }}"
  register: survey_others
  run_once: true
  ignore_unreachable: true
  # Without it, a task that is run once ends the play even for an ignored host.
  ignore_errors: true

- name: Join the reports  # noqa: run-once[task]
  ansible.builtin.set_fact:
    survey: "{{ rackrail_cluster | rackrail.vllm.service_status(survey_nodes) | combine(rackrail_cluster | rackrail.vllm.gateway_status(survey_reports)) }}"
  vars:
    survey_reports: >-
      {{ dict(rackrail_plan.work.occasion.down | default({}) | product([{'unreachable': true, 'msg': 'it is down'}]))
         | combine(hostvars | rackrail.vllm.by_host(ansible_play_hosts, 'survey_report'))
         | combine(dict(survey_others.results | map(attribute='item') | zip(survey_others.results))) }}
    survey_nodes: "{{ survey_reports | dict2items | selectattr('key', 'in', groups.gpu_nodes) | items2dict }}"
  run_once: true
