---
- name: Wait until the node is drained
  rackrail.vllm.maintenance:
    state: drained
    cause: upgrade
  when: upgrade_change is not none

- name: Mark it, so that it takes no requests until it is proved
  rackrail.vllm.upgrade_step:
    state: begun
    changed: "{{ upgrade_change.text or 'restarted with its replica' }}"
    needs_a_boot: "{{ upgrade_change.needs_a_boot }}"
  when: upgrade_change is not none

- name: Tell every node, so that no repair takes a reboot for a loss
  rackrail.vllm.watchdog:
    state: drained
    hosts: "{{ upgrade_hosts }}"
    since: "{{ rackrail_cluster.now }}"

- name: Change the drivers, firmware and packages, and reboot
  ansible.builtin.include_tasks: machine.yml
  vars:
    machine_updates: "{{ upgrade_change.packages | default([]) }}"
    reboot_only: "{{ upgrade_hosts }}"

# A new kernel may need its driver built, and a NIC shows its firmware only once it has a driver.
- name: Do what has come to light since
  ansible.builtin.include_tasks: machine.yml
  vars:
    reboot_only: "{{ upgrade_hosts }}"
  when: "'machine' in rackrail_plan.work.awaits"

- name: Check the nodes
  ansible.builtin.include_role:
    name: rackrail.vllm.check
  vars:
    check_gate: true

- name: Prove their fabric
  ansible.builtin.include_role:
    name: rackrail.vllm.fabric
  vars:
    fabric_stages: [packets, bandwidth, verbs, all_reduce, mori]
    fabric_requested: false

- name: Give the replicas that were given up another try
  rackrail.vllm.maintenance:
    state: retried
    hosts: "{{ upgrade_returning }}"

- name: Wait until the node's replicas have started
  rackrail.vllm.maintenance:
    state: resumed
    cause: upgrade
  when: inventory_hostname in upgrade_returning

- name: Prove a replica
  ansible.builtin.include_tasks: upgrade_proof.yml
  loop: "{{ upgrade_batch.replicas }}"
  loop_control: {loop_var: upgrade_replica, label: "{{ upgrade_replica.name }}"}

- name: Tell every node that these are back
  rackrail.vllm.watchdog:
    state: resumed
    hosts: "{{ upgrade_returning }}"
    since: "{{ rackrail_cluster.now }}"

- name: Let requests in
  rackrail.vllm.upgrade_step:
    state: ended
  when: upgrade_change is not none

- name: Verify the endpoint  # noqa: run-once[task]
  rackrail.vllm.verify:
    service: "{{ item.name }}"
  delegate_to: "{{ item.head }}"
  loop: "{{ upgrade_batch.replicas }}"
  loop_control: {label: "{{ item.name }}"}
  run_once: true
