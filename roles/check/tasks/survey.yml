---
- name: Check the settings
  rackrail.vllm.settings:
  run_once: true
  any_errors_fatal: true

# One node that cannot be read must not hide the others' findings.
- name: Discover the node
  rackrail.vllm.discover:
  register: check_facts
  ignore_errors: true
  ignore_unreachable: true

- name: Judge the nodes
  rackrail.vllm.check:
    facts_in: check_facts
    bundle: "{{ check_bundle or omit }}"
  register: check_result
  run_once: true
  any_errors_fatal: true

- name: Burn the nodes in
  ansible.builtin.include_tasks: burn.yml
  when: check_burn | bool and not ansible_check_mode

- name: Show the warnings
  ansible.builtin.debug:
    msg: "{{ check_result.advice }}"
  run_once: true
  when: check_result.advice | length > 0

- name: Fail if a node is unfit to serve
  ansible.builtin.fail:
    msg: "{{ check_result.failure }}"
  run_once: true
  when: check_fail | bool and not check_result.report.ok
