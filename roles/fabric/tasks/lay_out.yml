---
- name: Lay out the first test
  rackrail.vllm.fabric:
    stages: "{{ fabric_stages }}"
    requested: "{{ fabric_requested }}"
    fail: "{{ fabric_fail }}"
  register: fabric_result
  run_once: true
  any_errors_fatal: true
