---
- name: Share the API key
  ansible.builtin.include_role:
    name: rackrail.vllm.secret
  vars:
    secret_path: /var/lib/rackrail/doors/{{ service_name }}/api.key
    secret_copy: "{{ service_door.key_copy }}"
    secret_hosts: "{{ service_door.hosts }}"
    secret_given: "{{ service_secrets.api_key }}"
  when: inventory_hostname in service_door.hosts and service_door.share_key and service_door_has_new_secrets

- name: Issue the door's certificate
  ansible.builtin.set_fact:
    service_certificate: "{{ secret_authority | rackrail.vllm.issue_certificate(service_door.final.names) }}"
  run_once: true
  no_log: true
  when: service_door.issues and service_door_has_new_secrets

- name: Configure the front door
  ansible.builtin.include_role:
    name: rackrail.vllm.front_door
  vars:
    front_door_service: "{{ service_name }}"
    front_door_planned: "{{ service_door_wanted }}"
    front_door_runs_here: "{{ inventory_hostname in service_door_wanted.hosts | map('first') }}"
    front_door_secrets: "{{ (service_issued if service_door.issues else service_given) if service_door_has_new_secrets else '' }}"
    service_issued: "{{ service_secrets.door | from_json | combine(service_certificate) | to_json }}"
    # A certificate that was issued before, and is still good, stays on the node.
    service_given: "{{ '' if 'names' in service_door_wanted else service_secrets.door }}"
  when: inventory_hostname in service_door_on
