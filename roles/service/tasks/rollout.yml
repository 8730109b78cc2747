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
    msg: "services.{{ service_name }}: its {{ service_pending | join(' and ') }} must be installed first. Run without --tags."
  vars:
    service_pending: "{{ service_plan.services[service_rollout.replicas | first].pending }}"
  run_once: true
  when: service_pending | length > 0 and not ansible_check_mode

- name: Share the API key
  ansible.builtin.include_role:
    name: rackrail.vllm.secret
  vars:
    secret_path: /var/lib/rackrail/doors/{{ service_name }}/api.key
    secret_copy: "{{ service_door.key_copy }}"
    secret_hosts: "{{ service_door.hosts }}"
    secret_given: "{{ service_secrets.api_key }}"
  when: inventory_hostname in service_door.hosts and service_door.share_key

# It passes requests only to a replica whose supervisor says that it is proven and not draining.
- name: Open the front door, to the replicas' old places and their new
  ansible.builtin.include_tasks: door.yml
  vars:
    service_door_wanted: "{{ service_door.meanwhile }}"
  when: inventory_hostname in service_door.meanwhile_on

- name: Deploy a replica
  ansible.builtin.include_tasks: replica.yml
  loop: "{{ service_rollout.replicas }}"
  loop_control:
    loop_var: service_replica

- name: Leave the old places out of the front door
  ansible.builtin.include_tasks: door.yml
  vars:
    service_door_wanted: "{{ service_door.final }}"
  when: inventory_hostname in service_door.final_on

- name: Take the front door off the nodes that have left the service
  rackrail.vllm.front_door:
    service: "{{ service_name }}"
    state: absent
  when: inventory_hostname in service_door.leaving

- name: Apply a Ray cluster's applications
  ansible.builtin.include_role:
    name: rackrail.vllm.ray_apps
  vars:
    ray_apps_cluster: "{{ service_name }}"
    ray_apps_planned: "{{ service_rollout.apps }}"
    ray_apps_is_pending: "{{ ansible_check_mode and service_plan.services[service_name].trial }}"
  when: inventory_hostname in service_rollout.apps.hosts | default([])
