---
- name: Wait for correct answers from the previous release
  rackrail.vllm.verify:
    service: "{{ service_step.subject }}"
    probe: "{{ service_step.probe }}"
    on_trial: "{{ not service_step.through_door }}"
    through_door: "{{ service_step.through_door }}"
    timeout: "{{ service_step.probe.start_timeout }}"
  register: service_fallback_verdict
  delegate_to: "{{ service_step.probe.nodes | first | first }}"
  run_once: true
  failed_when: false
  ignore_errors: true

- name: Take the steps for a previous release that does not answer correctly
  ansible.builtin.include_tasks: step.yml
  loop: "{{ range(service_last_steps | length) | list }}"
  loop_control:
    loop_var: service_last_index
  vars:
    service_last_steps: "{{ service_recovery_step['on_failure' if service_fallback_verdict.wrong_answer | default(false) else 'on_silence'] }}"
    service_step: "{{ service_last_steps[service_last_index] }}"
  when: service_fallback_verdict.answers is undefined
