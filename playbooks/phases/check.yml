---
# Also when only a later phase is asked for: nothing is downloaded to or started on a node that is unfit.
- name: Check the nodes' health
  ansible.builtin.import_role:
    name: rackrail.vllm.check
    tasks_from: gate
  tags: [prepare, check, serve, engine, model, service]
