---
- name: Stop if a node is unfit to serve
  rackrail.vllm.check:
    gate: true
  register: check_result
  run_once: true
  any_errors_fatal: true
