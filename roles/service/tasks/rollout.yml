---
- name: Refuse to change part of a service
  ansible.builtin.fail:
    msg: "{{ service_blockers | first }}"
  vars:
    service_blockers: "{{ service_rollout.replicas | map('extract', service_plan.services, 'blocker') | select }}"
  run_once: true
  when: service_blockers | length > 0

- name: Refuse to start without the engine and the model
  ansible.builtin.fail:
    msg: "services.{{ service_name }}: its {{ service_pending | join(' and ') }} must be installed or checked first. Run without --tags."
  vars:
    service_pending: "{{ service_plan.services[service_rollout.replicas | first].pending }}"
  run_once: true
  when: service_pending | length > 0 and not ansible_check_mode

- name: Ask for consent
  ansible.builtin.import_tasks: consent.yml
  vars:
    service_turns: "{{ service_part.replicas | map('extract', service_plan.services) }}"

- name: Refuse to change rails beneath other services
  ansible.builtin.fail:
    msg: "services.{{ service_name }}: its nodes' rails change, which takes every service's replicas in turn. Run site.yml."
  run_once: true
  when: service_batch is undefined and service_plan.rail_changes | default({}) | length > 0

- name: Have the watchdog, which finishes an update that is cut off
  rackrail.vllm.watchdog:
  when: service_part.is_first and (service_state == 'previous' or 'watchdog' in rackrail_plan.hosts[inventory_hostname].todo)

# It passes requests only to a replica whose supervisor says that it is proven and not draining.
- name: Open the front door, to the replicas' old places and their new
  ansible.builtin.include_tasks: door.yml
  vars:
    service_door_wanted: "{{ service_door.meanwhile }}"
    service_door_on: "{{ service_door.meanwhile_on }}"
    service_door_has_new_secrets: "{{ service_state == 'present' and not service_door.is_held_back }}"
  when: service_part.is_first and (service_door.share_key or service_door.meanwhile_on | length > 0)

- name: Deploy a replica
  ansible.builtin.include_tasks: replica.yml
  loop: "{{ service_part.replicas }}"
  loop_control:
    loop_var: service_replica

- name: Finish with the front door
  ansible.builtin.include_tasks: finish.yml
  when: service_part.is_last and (service_door.final_on + service_door.leaving + service_door.unreached) | length > 0

- name: Apply a Ray cluster's applications
  ansible.builtin.include_role:
    name: rackrail.vllm.ray_apps
  vars:
    ray_apps_cluster: "{{ service_name }}"
    ray_apps_planned: "{{ service_rollout.apps }}"
    ray_apps_secrets: "{{ service_secrets.apps }}"
    ray_apps_is_pending: "{{ ansible_check_mode and service_plan.services[service_name].trial }}"
  when: inventory_hostname in service_rollout.apps.hosts | default([])
