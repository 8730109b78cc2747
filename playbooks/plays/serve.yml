---
# A rollout can take hours, or fail. Keys change before it, and the gateway learns of doors that are about to move.
- name: Prepare the gateway for the rollout
  ansible.builtin.import_playbook: gateway.yml
  vars:
    gateway_is_last: false

- name: Start and verify the services
  hosts: "{{ query('rackrail.vllm.nodes', 'reached') }}"
  become: true
  gather_facts: false
  any_errors_fatal: true
  tags: [serve]
  vars:
    gateway_is_last: true
  tasks:
    - name: Choose the phases that have work
      ansible.builtin.include_tasks: ../phases/{{ site_phase }}.yml
      loop: "{{ ['services', 'unchanged', 'tidy', 'gateway_keys'] | select('in', rackrail_plan.work.due) }}"
      loop_control: {loop_var: site_phase}
      tags: [always]

- name: Bring the gateway up to date, and verify it
  ansible.builtin.import_playbook: gateway.yml
  vars:
    gateway_is_last: true

- name: Finish
  hosts: "{{ query('rackrail.vllm.nodes', 'unfinished') }}"
  become: true
  gather_facts: false
  tasks:
    - name: Run the chat UI and monitoring
      tags: [serve]
      block:
        - name: Have the cluster's certificate authority
          ansible.builtin.include_role:
            name: rackrail.vllm.secret
            tasks_from: authority
            apply:
              tags: [webui]
          when: rackrail_plan.work.authority is not none and secret_authority is undefined
          tags: [webui]

        - name: Bring them up to date
          ansible.builtin.include_tasks: ../tasks/component.yml
          loop: "{{ rackrail_plan.work.phases.addons }}"
          loop_control: {loop_var: phase_component, label: "{{ phase_component.role }}"}
          tags: [always]

        - name: Show the gateway's address
          ansible.builtin.debug:
            msg: "The gateway is at {{ rackrail_plan.gateway.url }}."
          when: "'gateway' in rackrail_plan and inventory_hostname == ansible_play_hosts | first and not ansible_check_mode"
          tags: [gateway]

        - name: Show the chat UI's address
          ansible.builtin.debug:
            msg: "Open WebUI is at {{ webui.url }}. Sign in as {{ webui.admin_email }}, with the password in {{ webui.password_file }}."
          vars:
            webui: "{{ rackrail_plan.webui }}"
          when: inventory_hostname == rackrail_plan.webui.host | default('') and not ansible_check_mode
          tags: [webui]

    - name: Report what is left undone
      ansible.builtin.import_tasks: ../tasks/conclude.yml

    # --list-tags does not look into the phases' files, so their tags are named here.
    - name: End the run
      ansible.builtin.meta: end_play
      tags: [prepare, fabric, storage, check, engine, model, service]
