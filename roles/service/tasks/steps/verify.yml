---
- name: Verify the endpoint
  ansible.builtin.include_role:
    name: rackrail.vllm.verify
  vars:
    verify_service: "{{ service_step.subject }}"
    verify_probe: "{{ service_step.probe }}"
    verify_through_door: "{{ service_step.through_door }}"
    verify_every_door: "{{ service_step.every_door }}"
    verify_timeout: "{{ service_step.probe.start_timeout }}"
