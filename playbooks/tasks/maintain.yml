---
- name: Refuse an unknown node
  rackrail.vllm.refuse:
    msg: "{{ maintain_unknown }}Name some of: {{ ansible_play_hosts | join(', ') }}."
  vars:
    maintain_strangers: "{{ maintain_nodes | difference(ansible_play_hosts) }}"
    maintain_unknown: "{{ 'There is no ' ~ maintain_strangers | join(', ') ~ '. ' if maintain_strangers else '' }}"
  when: maintain_nodes | length == 0 or maintain_strangers | length > 0

- name: Keep other runs out
  ansible.builtin.import_role:
    name: rackrail.vllm.plan
    tasks_from: lock

- name: Find the services
  ansible.builtin.import_tasks: survey.yml
  vars:
    survey_timeout: 0

- name: Refuse to go on with no node at all  # noqa: run-once[task]
  ansible.builtin.fail:
    msg: "No node can be reached: {{ survey_report.msg }}"
  when: ansible_play_hosts | map('extract', hostvars, 'survey_report') | reject('unreachable') | length == 0
  run_once: true

- name: Refuse to take a service down unasked
  ansible.builtin.fail:
    msg: |-
      {{ maintain_down | join('; ') }}. Nothing was changed.
        --force, or -e drain_force=true, accepts the outage.
  vars:
    maintain_reports: "{{ hostvars | rackrail.vllm.by_host(ansible_play_hosts, 'survey_report') }}"
    maintain_gateway: "{{ rackrail_cluster | rackrail.vllm.gateway_status(maintain_reports) }}"
    maintain_down: "{{ survey | combine(maintain_gateway) | rackrail.vllm.left_without(maintain_nodes) }}"
  when: maintain_state == 'drained' and maintain_down | length > 0 and not drain_force | default(false) | bool

- name: Refuse to resume a node that is down
  ansible.builtin.fail:
    msg: "{{ inventory_hostname }} cannot be reached, so it was not resumed: {{ survey_report.msg }}"
  when: maintain_state == 'resumed' and inventory_hostname in maintain_nodes and survey_report is unreachable

# So that a run knows it of a node that is off. One that is drained while it is off stays out when it returns.
- name: Tell every node
  rackrail.vllm.watchdog:
    state: "{{ maintain_state }}"
    hosts: "{{ maintain_nodes }}"
    since: "{{ rackrail_cluster.now }}"
  when: survey_report is not unreachable

- name: Give the replicas that were given up another try
  rackrail.vllm.maintenance:
    state: retried
    hosts: "{{ maintain_nodes }}"
  when: maintain_state == 'resumed' and survey_report is not unreachable

- name: Wait until the node is {{ maintain_state }}
  rackrail.vllm.maintenance:
    state: "{{ maintain_state }}"
  when: inventory_hostname in maintain_nodes and survey_report is not unreachable
