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

- name: Give the replicas that were given up another try
  rackrail.vllm.maintenance:
    state: retried
    hosts: "{{ maintain_nodes }}"
  when: maintain_state == 'resumed' and survey_report is not unreachable

- name: Wait until the node is {{ maintain_state }}
  rackrail.vllm.maintenance:
    state: "{{ maintain_state }}"
  when: inventory_hostname in maintain_nodes
