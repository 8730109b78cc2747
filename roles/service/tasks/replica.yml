---
- name: Share the supervisors' token
  ansible.builtin.include_role:
    name: rackrail.vllm.secret
  vars:
    secret_path: /var/lib/rackrail/services/{{ service_replica }}/group.token
    secret_hosts: "{{ service_work.hosts + service_work.leaving }}"
  when: service_is_affected and service_work.share_group_token

- name: Prepare Ray
  ansible.builtin.include_role:
    name: rackrail.vllm.ray
  vars:
    ray_service: "{{ service_replica }}"
    ray_token_copy: "{{ service_work.token_copy }}"
    ray_hosts: "{{ service_work.hosts }}"
  when: service_is_member and service_work.share_token

- name: Make the folder for a Ray cluster's results
  ansible.builtin.file:
    path: "{{ service_work.work_folder }}"
    state: directory
    mode: u+rwx
  when: service_is_member and service_work.stage and service_work.work_folder is not none

- name: Write release {{ service_work.release }}
  rackrail.vllm.release:
    service: "{{ service_replica }}"
    state: staged
    number: "{{ service_work.release }}"
    spec: "{{ service_spec }}"
    secret_env: "{{ service_secrets.env }}"
  vars:
    service_spec: "{{ service_work.specs[inventory_hostname] }}"
  when: service_is_member and service_work.stage

- name: Record which files are the release's own
  rackrail.vllm.release_files:
    service: "{{ service_replica }}"
    number: "{{ service_work.release }}"
    record: "{{ service_work.records[inventory_hostname] }}"
  when: inventory_hostname in service_work.records

# The plan may be an hour old by now.
- name: See that another replica serves meanwhile
  rackrail.vllm.release:
    service: "{{ service_replica }}"
    state: covered
    cover: "{{ service_work.cover }}"
  when: inventory_hostname == service_work.witness and not service_force | bool and not ansible_check_mode

- name: Stop the replicas that are in the way
  ansible.builtin.include_tasks: make_room.yml
  when: inventory_hostname in service_work.in_the_way

- name: Start the release, and keep it only if it answers correctly
  ansible.builtin.include_tasks: trial.yml
  when: service_work.trial

- name: Verify the endpoint
  ansible.builtin.include_role:
    name: rackrail.vllm.verify
  vars:
    verify_service: "{{ service_replica }}"
    verify_probe: "{{ service_work.probe }}"
    verify_through_door: "{{ service_work.through_door }}"
    verify_every_door: "{{ service_door.is_whole }}"
    verify_timeout: "{{ service_work.probe.start_timeout }}"
  when: inventory_hostname == service_work.prover and not ansible_check_mode

# Only now: the supervisor would hold every later start to a mistyped check.
- name: Record how the release is verified and supervised
  rackrail.vllm.release:
    service: "{{ service_replica }}"
    state: accepted
    number: "{{ service_work.release }}"
    probe: "{{ service_work.probe }}"
  when: service_is_member and service_work.accept and (service_work.proves_pair or not service_work.trial)

- name: Take the replica off the nodes that have left it
  rackrail.vllm.release:
    service: "{{ service_replica }}"
    state: left
  when: inventory_hostname in service_work.leaving

- name: Remove the replicas that are no longer wanted
  ansible.builtin.include_tasks: withdraw.yml
  vars:
    service_others: "{{ service_work.retire[inventory_hostname] }}"
    service_fate: left
  when: inventory_hostname in service_work.retire
