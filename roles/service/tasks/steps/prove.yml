---
- name: "{{ service_step.title }}"
  rackrail.vllm.verify:
    service: "{{ service_step.subject }}"
    probe: "{{ service_step.probe }}"
    on_trial: "{{ not service_step.as_pair }}"
    through_door: "{{ service_step.as_pair }}"
    log_patterns: "{{ service_step.log_patterns }}"
    timeout: "{{ service_step.probe.start_timeout }}"
  register: service_verdict
  delegate_to: "{{ service_step.probe.nodes | first | first }}"
  run_once: true
  failed_when: false
  # With run_once, a lost head would end the play before the other nodes are stopped.
  ignore_errors: true
  ignore_unreachable: true

- name: Go on only if it has passed
  ansible.builtin.import_tasks: ../unless_proved.yml
