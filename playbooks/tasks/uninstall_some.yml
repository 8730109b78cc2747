---
- name: See what serves
  ansible.builtin.import_tasks: survey_all.yml

- name: Refuse to take from the other nodes what they need  # noqa: run-once[task]
  ansible.builtin.fail:
    msg: |-
      {{ uninstall_lacking | join('; ') }}. Nothing was changed.
        Move that to other nodes and deploy first, or uninstall all nodes together.
  vars:
    uninstall_servers: "{{ ansible_play_hosts | map('extract', hostvars) | selectattr('survey_report.exports_the_share', 'defined') | selectattr('survey_report.exports_the_share') }}"
    uninstall_lacking: >-
      {{ survey | rackrail.vllm.left_without(ansible_play_hosts)
         + uninstall_servers | map(attribute='inventory_hostname') | map('regex_replace', '$', ' serves the share') }}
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
