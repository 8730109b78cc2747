---
- name: Install HAProxy
  ansible.builtin.include_role:
    name: rackrail.vllm.packages
  vars:
    packages_wanted: "{{ ['haproxy'] + (['python3-venv'] if front_door_planned.prefill | default([]) else []) }}"
  when: front_door_runs_here | bool

- name: Configure the front door of {{ front_door_service }}
  rackrail.vllm.front_door:
    service: "{{ front_door_service }}"
    state: "{{ 'open' if front_door_runs_here | bool else 'known' }}"
    port: "{{ front_door_port }}"
    engine: "{{ front_door_engine }}"
    keyed: "{{ front_door_keyed }}"
    sequence_limit: "{{ front_door_sequence_limit | default(omit) }}"
    prompt_logprobs_limit: "{{ front_door_prompt_logprobs_limit | default(omit) }}"
    schema_limit: "{{ front_door_schema_limit | default(omit) }}"
    media_domains: "{{ front_door_media_domains | default(omit) }}"
    planned: "{{ front_door_planned }}"
    pip_index: "{{ rackrail_pip_index | default(omit, true) }}"
    secrets: "{{ front_door_secrets or omit }}"
