---
- name: Plan
  ansible.builtin.import_playbook: plan.yml
  vars:
    plan_locks: true

- name: Require the shared storage
  hosts: "{{ hostvars.localhost.plan_reached | default('gpu_nodes') }}"
  gather_facts: false
  any_errors_fatal: true
  tags: [serve, model, engine, service]
  tasks:
    - name: Refuse to go on without the share, which tags have left out
      ansible.builtin.fail:
        msg: "{{ inventory_hostname }}: {{ awaited | join(', ') }} would be on a share that is not mounted. Run with the tag storage too."
      vars:
        awaited: "{{ rackrail_plan.work.hosts[inventory_hostname].awaited }}"
      when: awaited | length > 0 and not ansible_check_mode

- name: Read the models' configs, so that a layout that cannot work is refused before any large download
  hosts: "{{ hostvars.localhost.plan_reached | default('gpu_nodes') }}"
  become: true
  gather_facts: false
  any_errors_fatal: true
  tags: [serve, model]
  tasks:
    - name: Download a config
      ansible.builtin.include_tasks: tasks/fetch.yml
      vars:
        fetch_role: model
        model_config_only: true
      loop: "{{ rackrail_plan.work.hosts[inventory_hostname].configs }}"
      when: not ansible_check_mode

    - name: Plan again, now that the models' shapes are known
      ansible.builtin.include_role:
        name: rackrail.vllm.plan
      vars:
        plan_again: true
      when: "'config' in rackrail_plan.work.awaits and not ansible_check_mode"

- name: Begin the models' downloads, which go on while the engines are installed
  hosts: "{{ hostvars.localhost.plan_reached | default('gpu_nodes') }}"
  become: true
  gather_facts: false
  any_errors_fatal: true
  tags: [serve, model]
  tasks:
    - name: Begin a download
      ansible.builtin.include_tasks: tasks/fetch.yml
      vars:
        fetch_role: model
        model_wait: false
      loop: "{{ rackrail_plan.work.hosts[inventory_hostname].models }}"
      when:
        - rackrail_plan.work.hosts[inventory_hostname].artifacts[item].download
        - "'engine' in rackrail_plan.work.awaits and not ansible_check_mode"

- name: Install the engines
  hosts: "{{ hostvars.localhost.plan_reached | default('gpu_nodes') }}"
  become: true
  gather_facts: false
  any_errors_fatal: true
  tags: [serve, engine]
  tasks:
    - name: Install an engine
      ansible.builtin.include_tasks: tasks/fetch.yml
      vars:
        fetch_role: engine
      loop: "{{ rackrail_plan.work.hosts[inventory_hostname].engines }}"

    - name: Copy the images from node to node
      ansible.builtin.include_tasks: tasks/copy_round.yml
      loop: "{{ [] if ansible_check_mode else rackrail_plan.work.copy_rounds.engine }}"
      loop_control:
        loop_var: copy_round

    - name: Ask a copied engine what it is
      ansible.builtin.include_tasks: tasks/fetch.yml
      vars:
        fetch_role: engine
      loop: "{{ rackrail_plan.work.hosts[inventory_hostname].copied_engines }}"

    # Before the download has ended, so that a mistyped flag does not wait for 700 GB.
    - name: Plan again, now that the engines have said what they are
      ansible.builtin.include_role:
        name: rackrail.vllm.plan
      vars:
        plan_again: true
      when: "'engine' in rackrail_plan.work.awaits and not ansible_check_mode"

- name: Prove the fabric from inside the engines, before a first start
  hosts: "{{ hostvars.localhost.plan_reached | default('gpu_nodes') }}"
  become: true
  gather_facts: false
  any_errors_fatal: true
  tags: [fabric, serve]
  tasks:
    - name: Test verbs, an all-reduce and MoRI
      ansible.builtin.include_role:
        name: rackrail.vllm.fabric
      vars:
        fabric_stages: [verbs, all_reduce, mori]
        fabric_requested: false
      when:
        - rackrail_plan.work.fabric.replicas | selectattr('is_new') | length > 0
        - not ansible_check_mode and not rackrail_plan.work.changes_rails

- name: Download the models
  hosts: "{{ hostvars.localhost.plan_reached | default('gpu_nodes') }}"
  become: true
  gather_facts: false
  any_errors_fatal: true
  tags: [serve, model]
  tasks:
    - name: Download a model
      ansible.builtin.include_tasks: tasks/fetch.yml
      vars:
        fetch_role: model
      loop: "{{ rackrail_plan.work.hosts[inventory_hostname].models }}"

    - name: Copy the models from node to node
      ansible.builtin.include_tasks: tasks/copy_round.yml
      loop: "{{ [] if ansible_check_mode else rackrail_plan.work.copy_rounds.model }}"
      loop_control:
        loop_var: copy_round

    - name: Check a copied model
      ansible.builtin.include_tasks: tasks/fetch.yml
      vars:
        fetch_role: model
      loop: "{{ rackrail_plan.work.hosts[inventory_hostname].copied_models }}"

    - name: Plan again, now that the models are there
      ansible.builtin.include_role:
        name: rackrail.vllm.plan
      vars:
        plan_again: true
      when: "'model' in rackrail_plan.work.awaits and not ansible_check_mode"

# Before any key changes, so that a node that is down can learn of it however the run ends.
- name: Run the watchdogs
  hosts: "{{ hostvars.localhost.plan_reached | default('gpu_nodes') }}"
  become: true
  gather_facts: false
  any_errors_fatal: true
  tags: [serve]
  tasks:
    - name: Give each its roster
      ansible.builtin.include_tasks: tasks/component.yml
      loop: "{{ rackrail_plan.work.phases.watchdog }}"
      loop_control: {loop_var: phase_component, label: "{{ phase_component.role }}"}
      tags: [always]

# A rollout can take hours, or fail. Keys change before it, and the gateway learns of doors that are about to move.
- name: Prepare the gateway for the rollout
  ansible.builtin.import_playbook: plays/gateway.yml
  vars:
    gateway_is_last: false

- name: Start and verify the services
  hosts: "{{ hostvars.localhost.plan_reached | default('gpu_nodes') }}"
  become: true
  gather_facts: false
  any_errors_fatal: true
  tags: [serve, service]
  roles:
    # The replicas' places follow from the models' configs, which may have come since the map was stored.
    - role: rackrail.vllm.membership
      when: "'membership' in rackrail_plan.hosts[inventory_hostname].todo and not ansible_check_mode"
    # Tags may have left the fabric stage out, and no engine starts with its ports open.
    - role: rackrail.vllm.firewall
      when: "'firewall' in rackrail_plan.hosts[inventory_hostname].todo and not ansible_check_mode"
      tags: [firewall]
  tasks:
    - name: Roll the services out
      ansible.builtin.include_role:
        name: rackrail.vllm.service
        tasks_from: stages
      vars:
        service_all_steps: "{{ rackrail_plan.work.steps }}"
        service_stages: "{{ rackrail_plan.work.stages }}"

    - name: Tidy up after replicas, doors and addresses that have left nodes
      ansible.builtin.include_tasks: tasks/tidy.yml
      when: "'departure' in rackrail_plan.work.awaits and service_failed is undefined and not ansible_check_mode"

    - name: Show the endpoints
      ansible.builtin.debug:
        msg: "{{ item }} answers at {{ (rackrail_plan.services | combine(rackrail_plan.ray_clusters))[item].url }}"
      loop: "{{ rackrail_plan.work.steps | selectattr('tasks', 'eq', 'verify') | map(attribute='service') | difference(service_failed | default([])) }}"
      when: inventory_hostname == ansible_play_hosts | first and not ansible_check_mode

- name: Bring the gateway up to date, and verify it
  ansible.builtin.import_playbook: plays/gateway.yml
  vars:
    gateway_is_last: true

- name: Run the chat UI and monitoring
  hosts: "{{ hostvars.localhost.plan_reached | default('gpu_nodes') }}"
  become: true
  gather_facts: false
  tags: [serve]
  tasks:
    - name: Have the cluster's certificate authority
      ansible.builtin.include_role:
        name: rackrail.vllm.secret
        tasks_from: authority
        apply:
          tags: [webui]
      when: rackrail_plan.work.authority is not none and secret_authority is undefined
      tags: [webui]

    - name: Bring them up to date
      ansible.builtin.include_tasks: tasks/component.yml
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
  ansible.builtin.import_playbook: plays/conclude.yml
