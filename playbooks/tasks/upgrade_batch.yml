---
# Every host takes part, since the plan and the fabric's tests need them all. Only those of the batch change.
- name: Upgrade {{ upgrade_batch.hosts | join(', ') }}
  vars:
    upgrade_hosts: "{{ upgrade_batch.hosts | list }}"
    upgrade_change: "{{ upgrade_batch.hosts[inventory_hostname] | default(none) }}"
    upgrade_returning: "{{ upgrade_batch.hosts | dict2items | rejectattr('value.stays_drained') | map(attribute='key') }}"
  block:
    - name: Plan for these nodes
      ansible.builtin.include_role:
        name: rackrail.vllm.plan
      vars:
        plan_again: true
        plan_focus: "{{ upgrade_hosts }}"

    - name: See what serves now
      ansible.builtin.import_tasks: survey_all.yml

    - name: Stop if the others cannot stand in  # noqa: run-once[task]
      ansible.builtin.fail:
        msg: |-
          {{ upgrade_hosts | join(', ') }} cannot go down now: {{ survey | rackrail.vllm.left_without(upgrade_hosts) | join('; ') }}.
            See `rackrail status`, and then run `rackrail upgrade` again. It goes on from here.
      when: survey | rackrail.vllm.left_without(upgrade_hosts) | length > 0 and not service_force | default(false) | bool
      run_once: true

    - name: Take the nodes through the upgrade
      ansible.builtin.include_tasks: upgrade_nodes.yml
