---
- name: Get ready to test {{ fabric_result.stage }}
  rackrail.vllm.fabric_probe:
    run: "{{ fabric_result.run }}"
    stage: "{{ fabric_result.stage }}"
    step: serve
    job: "{{ fabric_job }}"
    timeout: "{{ fabric_job.timeout }}"
    secret_env: "{{ fabric_secrets.env if fabric_job.replica is defined else omit }}"
  vars:
    fabric_secrets: >-
      {{ rackrail_services | rackrail.vllm.service_secrets(
           fabric_job.replica, rackrail_engine_env | default({}), inventory_dir | default('.', true), spec=fabric_job.request) }}
  register: fabric_served
  when: fabric_job | length > 0

- name: Test {{ fabric_result.stage }}
  rackrail.vllm.fabric_probe:
    run: "{{ fabric_result.run }}"
    stage: "{{ fabric_result.stage }}"
    step: probe
    job: "{{ fabric_job }}"
    timeout: "{{ fabric_job.timeout }}"
    peers: "{{ hostvars | rackrail.vllm.by_host(fabric_job.peers, 'fabric_served') }}"
  when: fabric_job.peers | default([]) | length > 0
