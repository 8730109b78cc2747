---
# All of the inventory's services that run, or those in -e rackrail_only=NAME,NAME.
- name: Restart services, one replica at a time
  hosts: gpu_nodes
  become: true
  gather_facts: false
  any_errors_fatal: true
  vars:
    restart_names: "{{ rackrail_only | default(rackrail_cluster.services | join(',')) | split(',') | select }}"
  tasks:
    - name: Keep other runs out
      ansible.builtin.import_role:
        name: rackrail.vllm.plan
        tasks_from: lock

    - name: Find the services
      ansible.builtin.import_tasks: tasks/survey.yml
      vars:
        survey_timeout: 0

    - name: Refuse an unknown name
      rackrail.vllm.refuse:
        msg: "There is no service {{ restart_unknown | join(', ') }}. There are: {{ survey.services | join(', ') or 'none' }}."
      vars:
        restart_unknown: "{{ restart_names | difference(survey.services) }}"
      when: restart_unknown | length > 0

    - name: Restart each service
      ansible.builtin.include_role:
        name: rackrail.vllm.service
      vars:
        service_name: "{{ item }}"
        service_state: restarted
      loop: "{{ restart_names }}"

    - name: Report what was left
      ansible.builtin.import_tasks: tasks/report_left.yml
