---
- name: Judge the fabric
  rackrail.vllm.fabric:
    after: "{{ fabric_result.stage }}"
    stages: "{{ fabric_stages }}"
    requested: "{{ fabric_requested }}"
    fail: "{{ fabric_fail }}"
  register: fabric_result
  run_once: true
  any_errors_fatal: true
