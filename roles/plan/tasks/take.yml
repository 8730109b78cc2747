---
# One node first, so that of two runs that begin together, one goes on.
- name: Lock the first node
  rackrail.vllm.lock:
  when: inventory_hostname == ansible_play_hosts_all | min
  any_errors_fatal: true

- name: Lock the other nodes
  rackrail.vllm.lock:
  when: inventory_hostname != ansible_play_hosts_all | min
  any_errors_fatal: true
