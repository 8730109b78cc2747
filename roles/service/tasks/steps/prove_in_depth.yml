---
- name: "{{ service_step.title }}"
  rackrail.vllm.prove:
    service: "{{ service_step.subject }}"
    state: proved
    number: "{{ service_step.release }}"
    probe: "{{ service_step.probe }}"
    as_pair: "{{ service_step.as_pair }}"
  register: service_verdict
  delegate_to: "{{ service_step.probe.nodes | first | first }}"
  run_once: true
  failed_when: false
  # With run_once, a lost head would end the play before the other nodes are stopped.
  ignore_errors: true
  ignore_unreachable: true

- name: Go on only if it has passed
  ansible.builtin.import_tasks: ../unless_proved.yml
