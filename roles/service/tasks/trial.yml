---
- name: Have the nodes prove the release, or put the previous one back, if this run ends first
  rackrail.vllm.release:
    service: "{{ service_replica }}"
    state: pending
    update: "{{ service_work['update'] }}"
  when: service_is_affected and not ansible_check_mode

- name: Finish the requests of {{ service_replica }}
  rackrail.vllm.release:
    service: "{{ service_replica }}"
    state: drained
    timeout: "{{ service_work.probe.drain_timeout }}"
  when: service_is_affected and service_work.outage

- name: Stop {{ service_replica }}
  rackrail.vllm.release:
    service: "{{ service_replica }}"
    state: halted
  when: service_is_affected and service_work.restart

- name: Change the rails beneath it
  ansible.builtin.include_tasks: rails.yml
  when: service_work.rails | length > 0

- name: Start release {{ service_work.release }}
  rackrail.vllm.release:
    service: "{{ service_replica }}"
    state: started
    number: "{{ service_work.release }}"
  when: service_is_member

- name: Wait for correct answers from every rank
  rackrail.vllm.verify:
    service: "{{ service_replica }}"
    probe: "{{ service_work.probe }}"
    on_trial: true
    through_door: false
    log_patterns: "{{ service_work.log_patterns }}"
    timeout: "{{ service_work.probe.start_timeout }}"
  register: service_alone
  delegate_to: "{{ service_work.head }}"
  run_once: true
  failed_when: false
  # With run_once, a lost head would end the play before the other nodes are stopped.
  ignore_errors: true
  ignore_unreachable: true
  when: not ansible_check_mode

- name: Accept release {{ service_work.release }}
  rackrail.vllm.release:
    service: "{{ service_replica }}"
    state: accepted
    number: "{{ service_work.release }}"
    probe: "{{ service_work.probe | combine({'provisional': true} if service_work.proves_pair else {}) }}"
  when: service_is_member and (ansible_check_mode or service_alone.answers is defined)

# The router takes only an accepted replica, and only through the router does a KV cache travel.
- name: Wait for correct answers from prefill and decode together
  rackrail.vllm.verify:
    service: "{{ service_replica }}"
    probe: "{{ service_work.probe }}"
    timeout: "{{ service_work.probe.start_timeout }}"
  register: service_paired
  delegate_to: "{{ service_work.head }}"
  run_once: true
  failed_when: false
  when: service_work.proves_pair and service_alone.answers is defined

- name: Undo the failed start
  ansible.builtin.include_tasks:
    file: undo.yml
    apply:
      ignore_unreachable: true
      any_errors_fatal: false
  vars:
    service_verdict: "{{ service_alone if service_paired is skipped else service_paired }}"
  when: not ansible_check_mode and service_verdict.answers is undefined

- name: End the update of {{ service_replica }}
  rackrail.vllm.release:
    service: "{{ service_replica }}"
    state: pending
  when: service_is_affected and not ansible_check_mode
