---
# -e usage_since=DAY and usage_until=DAY choose the days.
- name: Report the gateway's usage
  hosts: gpu_nodes
  become: true
  gather_facts: false
  tasks:
    - name: Check the settings  # noqa: run-once[task]
      rackrail.vllm.settings:
      register: rackrail_cluster
      run_once: true
      any_errors_fatal: true

    # ansible-lint takes the option `until` for the keyword.
    - name: Ask the node  # noqa: jinja[spacing]
      rackrail.vllm.usage:
        since: "{{ usage_since | default(omit) }}"
        until: "{{ usage_until | default(omit) }}"
      register: usage_report
      ignore_unreachable: true

    - name: Ask the gateway's hosts that are no nodes  # noqa: run-once[task] jinja[spacing]
      rackrail.vllm.usage:
        since: "{{ usage_since | default(omit) }}"
        until: "{{ usage_until | default(omit) }}"
      delegate_to: "{{ item }}"
      loop: >-
        {{ rackrail_cluster.gateway.hosts | default([]) | rackrail.vllm.gateway_hosts(usage_records)
           | reject('in', groups.gpu_nodes) | select('in', groups.all) }}
      vars:
        usage_records: "{{ ansible_play_hosts | map('extract', hostvars, 'usage_report') | map(attribute='gateway', default={}) }}"
      register: usage_outsiders
      run_once: true
      ignore_unreachable: true
      # Without it, a task that is run once ends the play even for an ignored host.
      ignore_errors: true

    - name: Sum the reports  # noqa: run-once[task]
      ansible.builtin.set_fact:
        usage: "{{ hostvars | rackrail.vllm.by_host(ansible_play_hosts, 'usage_report') | combine(usage_outside) | rackrail.vllm.summed_usage }}"
      vars:
        usage_outside: "{{ dict(usage_outsiders.results | map(attribute='item') | zip(usage_outsiders.results)) }}"
      run_once: true

    - name: Show the usage
      ansible.builtin.debug:
        msg: "{{ usage }}"
      when: inventory_hostname == ansible_play_hosts | first
