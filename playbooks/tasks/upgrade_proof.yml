---
- name: Put known prompts to {{ upgrade_replica.name }}  # noqa: run-once[task]
  rackrail.vllm.verify:
    service: "{{ upgrade_replica.name }}"
    through_door: false
  delegate_to: "{{ upgrade_replica.head }}"
  register: upgrade_answered
  run_once: true
  failed_when: false

- name: Compare its answers with those from before  # noqa: run-once[task]
  rackrail.vllm.prove:
    service: "{{ upgrade_replica.name }}"
    state: repeated
  delegate_to: "{{ upgrade_replica.head }}"
  register: upgrade_proved
  run_once: true
  failed_when: false
  when: upgrade_answered.answers is defined

- name: Stop at a replica that answers wrongly  # noqa: run-once[task]
  ansible.builtin.fail:
    msg: |-
      {{ upgrade_replica.name }} fails its proof since the upgrade: {{ upgrade_proved.msg | default(upgrade_answered.msg) }}
        It takes no requests, and no further node was changed. Fix the cause, or put the old version back in the inventory,
        and run `rackrail upgrade` again. `rackrail resume {{ upgrade_returning | join(' ') }}` accepts it as it is.
  when: upgrade_proved.answers is undefined
  run_once: true
