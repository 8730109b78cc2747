---
- name: Discover the node
  rackrail.vllm.discover:
  register: rackrail_facts  # noqa: var-naming[no-role-prefix]

- name: Plan the way back
  rackrail.vllm.rollback:
    service: "{{ service_name }}"
    only_trials: "{{ service_only_trials }}"
  register: service_rollback
  run_once: true
