---
# -e history_since=SECONDS, since 1970, leaves earlier events out.
- name: Report who changed what, and what the nodes have found
  hosts: gpu_nodes
  become: true
  gather_facts: false
  tasks:
    - name: Check the settings  # noqa: run-once[task]
      rackrail.vllm.settings:
      register: rackrail_cluster
      run_once: true
      any_errors_fatal: true

    - name: Ask the node
      rackrail.vllm.history:
        since: "{{ history_since | default(omit) }}"
      register: history_report
      ignore_unreachable: true

    - name: Ask the gateway's hosts that are no nodes  # noqa: run-once[task]
      rackrail.vllm.history:
        since: "{{ history_since | default(omit) }}"
      delegate_to: "{{ item }}"
      loop: "{{ rackrail_cluster.gateway.hosts | default([]) | reject('in', groups.gpu_nodes) }}"
      register: history_outsiders
      run_once: true
      ignore_unreachable: true
      # Without it, a task that is run once ends the play even for an ignored host.
      ignore_errors: true

    - name: Join the reports  # noqa: run-once[task]
      ansible.builtin.set_fact:
        history: "{{ hostvars | rackrail.vllm.by_host(ansible_play_hosts, 'history_report') | combine(history_outside) | rackrail.vllm.joined_history }}"
      vars:
        history_outside: "{{ dict(history_outsiders.results | map(attribute='item') | zip(history_outsiders.results)) }}"
      run_once: true

    - name: Show the history
      ansible.builtin.debug:
        msg: "{{ history }}"
      when: inventory_hostname == ansible_play_hosts | first
