---
- name: Report the services
  hosts: gpu_nodes
  become: true
  gather_facts: false
  tasks:
    - name: Ask the nodes
      ansible.builtin.import_tasks: tasks/survey.yml
      vars:
        survey_timeout: 30

    - name: Ask the gateway's hosts that are no nodes  # noqa: run-once[task]
      rackrail.vllm.status:
        timeout: "{{ survey_timeout | default(30) }}"
      delegate_to: "{{ item }}"
      loop: "{{ rackrail_cluster.gateway.hosts | default([]) | reject('in', groups.gpu_nodes) }}"
      register: status_outsiders
      run_once: true
      ignore_unreachable: true
      # Without it, a task that is run once ends the play even for an ignored host.
      ignore_errors: true

    - name: Add the gateway  # noqa: run-once[task]
      ansible.builtin.set_fact:
        survey: "{{ survey | combine(rackrail_cluster | rackrail.vllm.gateway_status(status_reports | combine(status_outside))) }}"
      vars:
        status_reports: "{{ hostvars | rackrail.vllm.by_host(ansible_play_hosts, 'survey_report') }}"
        status_outside: "{{ dict(status_outsiders.results | map(attribute='item') | zip(status_outsiders.results)) }}"
      run_once: true

    - name: Show the status
      ansible.builtin.debug:
        msg: "{{ survey }}"
      when: inventory_hostname == ansible_play_hosts | first
