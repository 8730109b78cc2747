---
- name: Apply a Ray cluster's applications
  ansible.builtin.include_role:
    name: rackrail.vllm.ray_apps
  vars:
    ray_apps_cluster: "{{ service_step.subject }}"
    ray_apps_planned: "{{ service_step.apps }}"
    ray_apps_secrets: "{{ service_secrets.apps }}"
    ray_apps_is_pending: "{{ ansible_check_mode and service_step.is_starting }}"
