---
- name: Put known prompts to {{ verify_service }}
  rackrail.vllm.verify:
    service: "{{ verify_service }}"
    probe: "{{ verify_probe or omit }}"
    through_door: "{{ verify_through_door }}"
    every_door: "{{ verify_every_door }}"
    timeout: "{{ verify_timeout }}"
  register: verify_verdict
  failed_when: false

- name: Report a service that does not answer correctly
  ansible.builtin.fail:
    msg: "{{ verify_verdict | rackrail.vllm.failure_message(verify_service) }}"
  when: verify_verdict.answers is undefined
