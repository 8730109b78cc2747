---
- name: Load the idle GPUs
  rackrail.vllm.burn:
    run: "{{ check_result.burn.run }}"
    job: "{{ check_result.burn.jobs[inventory_hostname] }}"
  register: check_burnt
  when: inventory_hostname in check_result.burn.jobs
  ignore_errors: true
  ignore_unreachable: true

# Heat and memory errors show best straight after the load.
- name: Read the node again
  rackrail.vllm.discover:
  register: check_facts
  ignore_errors: true

- name: Judge the nodes and their burn-in
  rackrail.vllm.check:
    facts_in: check_facts
    burnt_in: check_burnt
  register: check_result
  run_once: true
  any_errors_fatal: true
