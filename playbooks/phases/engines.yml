---
- name: Begin the models' downloads, which go on while the engines are installed
  tags: [serve, model]
  block:
    - name: Begin a download
      ansible.builtin.include_tasks: ../tasks/fetch.yml
      vars:
        fetch_role: model
        model_wait: false
      loop: "{{ rackrail_plan.work.hosts[inventory_hostname].models }}"
      when:
        - rackrail_plan.work.hosts[inventory_hostname].artifacts[item].download
        - "'engine' in rackrail_plan.work.awaits and not ansible_check_mode"

- name: Install the engines
  tags: [serve, engine]
  block:
    - name: Install an engine
      ansible.builtin.include_tasks: ../tasks/fetch.yml
      vars:
        fetch_role: engine
      loop: "{{ rackrail_plan.work.hosts[inventory_hostname].engines }}"

    - name: Copy the images from node to node
      ansible.builtin.include_tasks: ../tasks/copy_round.yml
      loop: "{{ [] if ansible_check_mode else rackrail_plan.work.copy_rounds.engine }}"
      loop_control:
        loop_var: copy_round

    - name: Ask a copied engine what it is
      ansible.builtin.include_tasks: ../tasks/fetch.yml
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
