---
- name: See what serves
  ansible.builtin.import_tasks: survey_all.yml

- name: Refuse to take from the other nodes what they need  # noqa: run-once[task]
  ansible.builtin.fail:
    msg: |-
      {{ uninstall_lacking | join('; ') }}. Nothing was changed.
        Move that to other nodes and deploy first, or uninstall all nodes together.
  vars:
    uninstall_reports: "{{ hostvars | rackrail.vllm.by_host(ansible_play_hosts, 'survey_report') | dict2items | selectattr('value.services', 'defined') }}"
    uninstall_lacking: >-
      {{ survey | rackrail.vllm.left_without(ansible_play_hosts)
         + uninstall_reports | selectattr('value.exports_the_share') | map(attribute='key') | map('regex_replace', '$', ' serves the share') }}
  when: uninstall_lacking | length > 0
  run_once: true
  any_errors_fatal: true

- name: Wait until the node is drained
  rackrail.vllm.maintenance:
    state: drained
  when: survey_report is not unreachable

- name: Let its doors finish their requests
  rackrail.vllm.maintenance:
    state: closed
  when: survey_report is not unreachable
