---
- name: Note what must be proved of release {{ service_step.release }}
  rackrail.vllm.prove:
    service: "{{ service_step.subject }}"
    state: briefed
    number: "{{ service_step.release }}"
    brief: "{{ service_step.brief or omit }}"
    reference: "{{ service_reference.content | default(omit) if service_step.has_reference else omit }}"
