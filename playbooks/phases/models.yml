---
- name: Download the models
  tags: [serve, model]
  block:
    - name: Download a model
      ansible.builtin.include_tasks: ../tasks/fetch.yml
      vars:
        fetch_role: model
      loop: "{{ rackrail_plan.work.hosts[inventory_hostname].models }}"

    - name: Copy the models from node to node
      ansible.builtin.include_tasks: ../tasks/copy_round.yml
      loop: "{{ [] if ansible_check_mode else rackrail_plan.work.copy_rounds.model }}"
      loop_control:
        loop_var: copy_round

    - name: Check a copied model
      ansible.builtin.include_tasks: ../tasks/fetch.yml
      vars:
        fetch_role: model
      loop: "{{ rackrail_plan.work.hosts[inventory_hostname].copied_models }}"

    - name: Plan again, now that the models are there
      ansible.builtin.include_role:
        name: rackrail.vllm.plan
      vars:
        plan_again: true
      when: "'model' in rackrail_plan.work.awaits and not ansible_check_mode"
