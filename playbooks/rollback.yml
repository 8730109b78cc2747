---
# The only service, or the one in -e rackrail_only=NAME.
- name: Put a service's previous release back
  hosts: gpu_nodes
  become: true
  gather_facts: false
  any_errors_fatal: true
  vars:
    rollback_name: "{{ rackrail_only | default(survey.services | join(',')) }}"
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
        msg: "Name one of the services: {{ survey.services | join(', ') or 'there are none' }}."
      when: rollback_name not in survey.services

    - name: Roll the service back
      ansible.builtin.include_role:
        name: rackrail.vllm.service
      vars:
        service_name: "{{ rollback_name }}"
        service_state: previous

    - name: Say what runs now
      ansible.builtin.debug:
        msg: "{{ service_rollback.notices }}"
      when: inventory_hostname == ansible_play_hosts | first and not ansible_check_mode

    - name: Report what was left
      ansible.builtin.import_tasks: tasks/report_left.yml
