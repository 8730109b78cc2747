---
- name: Keep other runs out
  ansible.builtin.import_role:
    name: rackrail.vllm.plan
    tasks_from: lock

- name: Find the services
  ansible.builtin.import_tasks: survey.yml
  vars:
    survey_timeout: 0

- name: Refuse an unknown name  # noqa: run-once[task]
  rackrail.vllm.refuse:
    msg: "There is no service {{ retire_unknown | join(', ') }}. There are: {{ survey.services | join(', ') or 'none' }}."
  vars:
    retire_unknown: "{{ retire_names | difference(survey.services) }}"
  when: retire_unknown | length > 0
  run_once: true
  any_errors_fatal: true

- name: Note what the nodes that are down must no longer serve
  rackrail.vllm.watchdog:
    state: withdrawn
    hosts: "{{ rackrail_cluster.down }}"
    services: "{{ retire_names }}"
    since: "{{ rackrail_cluster.now }}"
  when: survey_report is not unreachable and rackrail_cluster.down | length > 0

- name: Change each service
  ansible.builtin.include_role:
    name: rackrail.vllm.service
  vars:
    service_name: "{{ item }}"
  loop: "{{ retire_names }}"
  when: survey_report is not unreachable

- name: Report a node that could not be reached
  ansible.builtin.fail:
    msg: "{{ inventory_hostname }} is unreachable, and keeps what it runs. Run this again when it is back."
  when: survey_report is unreachable
