---
- name: Read the models' configs, so that a layout that cannot work is refused before any large download
  tags: [serve, model]
  block:
    - name: Refuse to go on without the share, which tags have left out
      ansible.builtin.fail:
        msg: "{{ inventory_hostname }}: {{ awaited | join(', ') }} would be on a share that is not mounted. Run with the tag storage too."
      vars:
        awaited: "{{ rackrail_plan.work.hosts[inventory_hostname].awaited }}"
      when: awaited | length > 0 and not ansible_check_mode
      tags: [engine, service]

    - name: Download a config
      ansible.builtin.include_tasks: ../tasks/fetch.yml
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
