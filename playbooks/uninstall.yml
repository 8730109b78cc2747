---
# -e uninstall_models=true also deletes the models that Rackrail fetched, and -e uninstall_drivers=true its drivers.
- name: Take Rackrail off the nodes
  hosts: gpu_nodes
  become: true
  gather_facts: false
  vars:
    uninstall_folders: "{{ rackrail_cluster.watch[inventory_hostname].folders + rackrail_cluster.watch[inventory_hostname].venvs }}"
  tasks:
    - name: Keep other runs out
      ansible.builtin.import_role:
        name: rackrail.vllm.plan
        tasks_from: lock

    - name: See that the nodes are this cluster's
      ansible.builtin.import_tasks: tasks/survey.yml
      vars:
        survey_timeout: 0

    - name: Take only some nodes away
      ansible.builtin.include_tasks: tasks/uninstall_some.yml
      when: groups.gpu_nodes | difference(ansible_play_hosts_all) | length > 0

    - name: Report a node that could not be reached
      ansible.builtin.fail:
        msg: "{{ inventory_hostname }} is unreachable, and keeps all that it has. Run this again when it is back."
      when: survey_report is unreachable

    - name: Let the services finish their requests
      rackrail.vllm.release:
        steps: [{service: "{{ item }}", state: emptied}]
      loop: "{{ survey_report.services.values() | map(attribute='service') | unique }}"

    - name: Remove the services
      rackrail.vllm.uninstall:
        stage: services

    - name: Clear the gateway's hosts that are no nodes  # noqa: run-once[task]
      rackrail.vllm.uninstall:
        stage: "{{ item.1 }}"
      delegate_to: "{{ item.0 }}"
      loop: "{{ rackrail_cluster.gateway.hosts | default([]) | reject('in', groups.gpu_nodes) | product(['services', 'host']) }}"
      register: uninstall_outside
      run_once: true
      ignore_unreachable: true
      # Without it, a task that is run once ends the play even for an ignored host.
      ignore_errors: true
      when: groups.gpu_nodes | difference(ansible_play_hosts_all) | length == 0

    - name: Remove the images, and unmount the share
      rackrail.vllm.uninstall:
        stage: storage
        folders: "{{ uninstall_folders }}"
        is_whole: "{{ groups.gpu_nodes | difference(ansible_play_hosts) | length == 0 }}"
        models: "{{ uninstall_models | default(false) }}"

    - name: Put the host back as it was
      rackrail.vllm.uninstall:
        stage: host
        folders: "{{ uninstall_folders }}"
      register: uninstall_host

    - name: Remove the drivers
      when: uninstall_drivers | default(false) | bool
      block:
        - name: Remove their packages with apt
          ansible.builtin.apt:
            name: "{{ uninstall_host.packages }}"
            state: absent
            purge: true
            lock_timeout: 600
          when: uninstall_host.manager == 'apt' and uninstall_host.packages | length > 0

        - name: Remove their packages with dnf
          ansible.builtin.dnf:
            name: "{{ uninstall_host.packages }}"
            state: absent
            use_backend: dnf4
            lock_timeout: 600
          when: uninstall_host.manager == 'dnf' and uninstall_host.packages | length > 0

        - name: Remove their repositories
          rackrail.vllm.uninstall:
            stage: drivers

    - name: Report a host of the gateway that was not cleared  # noqa: run-once[task]
      ansible.builtin.fail:
        msg: "{{ uninstall_missed[0].item.0 }} keeps its gateway: {{ uninstall_missed[0].msg }} Run this again when that is fixed."
      vars:
        uninstall_missed: "{{ uninstall_outside.results | select('unreachable') + uninstall_outside.results | select('failed') }}"
      when: uninstall_missed | length > 0
      run_once: true
