---
- name: Configure the front door
  ansible.builtin.include_role:
    name: rackrail.vllm.front_door
  vars:
    front_door_service: "{{ service_step.subject }}"
    front_door_planned: "{{ service_step.door }}"
    front_door_runs_here: "{{ inventory_hostname in service_step.door.hosts | map('first') }}"
    front_door_secrets: "{{ service_door_secrets[service_step.secrets] }}"
    service_door_secrets:
      kept: ""
      given: "{{ service_secrets.door }}"
      issued: "{{ service_secrets.door | from_json | combine(service_certificate) | to_json }}"
