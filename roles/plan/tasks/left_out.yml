---
# For a new node, the others must say which cluster this is, and which indexes are taken.
- name: Ask the nodes outside --limit, for a node that is not known to be in this cluster
  rackrail.vllm.discover:
  delegate_to: "{{ item }}"
  loop: "{{ groups.gpu_nodes | difference(ansible_play_hosts_all) }}"
  vars:
    plan_ids: "{{ plan_found | map(attribute='membership.cluster', default='') }}"
  register: plan_left_out
  run_once: true
  when: plan_ids | reject('eq', rackrail_cluster.id) | length > 0
