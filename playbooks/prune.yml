---
# It only lists, unless -e prune_remove=true is given. prune_folders names models on storage that others may use.
- name: Find what Rackrail has fetched and no kept release needs
  hosts: gpu_nodes
  become: true
  gather_facts: false
  tasks:
    - name: Keep other runs out
      ansible.builtin.include_role:
        name: rackrail.vllm.plan
        tasks_from: lock
      when: prune_remove | default(false) | bool

    - name: Find the services
      ansible.builtin.import_tasks: tasks/survey.yml
      vars:
        survey_timeout: 0

    - name: Take stock
      rackrail.vllm.stock:
        storage_path: "{{ prune_watch.folders | first }}"
        named: "{{ prune_watch.models + prune_watch.named }}"
      vars:
        prune_watch: "{{ rackrail_cluster.watch[inventory_hostname] }}"
      register: prune_stock
      ignore_unreachable: true
      failed_when: false

    - name: Choose what goes  # noqa: run-once[task]
      rackrail.vllm.prune:
        stock_in: prune_stock
        folders: "{{ prune_folders | default([]) }}"
        only: "{{ prune_only | default(omit) }}"
      register: prune_found
      run_once: true
      any_errors_fatal: true

    - name: Show it
      ansible.builtin.debug:
        msg: "{{ prune_found.unneeded }}"
      when: inventory_hostname == ansible_play_hosts | first

    - name: Remove it
      rackrail.vllm.stock:
        remove: "{{ prune_here }}"
      vars:
        prune_here: "{{ prune_found.unneeded | selectattr('host', 'eq', inventory_hostname) | rejectattr('kept') }}"
      when: prune_remove | default(false) | bool and prune_here | length > 0
