---
- name: Check the settings, before any node is touched
  rackrail.vllm.settings:
  run_once: true
  any_errors_fatal: true
  when: rackrail_cluster is undefined

# One node first, so that of two runs that begin together, one goes on.
- name: Take the first node
  rackrail.vllm.lock:
  when: inventory_hostname == ansible_play_hosts_all | min
  any_errors_fatal: true

- name: Take the other nodes
  rackrail.vllm.lock:
  when: inventory_hostname != ansible_play_hosts_all | min
  any_errors_fatal: true
