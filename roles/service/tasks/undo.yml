---
- name: Find each node's first error
  rackrail.vllm.first_error:
    service: "{{ service_replica }}"
  register: service_log

- name: Stop the failed release
  rackrail.vllm.release:
    service: "{{ service_replica }}"
    state: halted
  when: service_is_affected

- name: Put the previous rails back
  rackrail.vllm.rails:
    rails: "{{ service_rails.before }}"
    spare_addresses: "{{ service_rails.spares_before }}"
  when: inventory_hostname in service_work.rails and service_verdict.rail_faults is undefined

- name: Have the nodes start again what was stopped to make room
  rackrail.vllm.release:
    service: "{{ service_other.key }}"
    state: pending
    update: "{{ service_other.value }}"
  loop: "{{ service_work.put_back[inventory_hostname] | default({}) | dict2items }}"
  loop_control:
    loop_var: service_other
    label: "{{ service_other.key }}"

- name: Put the previous release back
  ansible.builtin.include_tasks:
    file: restore.yml
    apply:
      ignore_unreachable: true
      any_errors_fatal: false
  when: service_work.fallback is not none

- name: End the update of {{ service_replica }}
  rackrail.vllm.release:
    service: "{{ service_replica }}"
    state: pending
  when: service_is_affected

- name: Report why the start failed
  ansible.builtin.fail:
    msg: |-
      {{ service_verdict | rackrail.vllm.failure_message(service_replica, service_logs) }}
        {{ service_restored if service_is_kept else service_stopped }}{{ service_room }}{{ service_lost }}
  vars:
    service_logs: "{{ hostvars | rackrail.vllm.by_host(service_work.hosts, 'service_log') }}"
    service_is_kept: "{{ service_work.fallback is not none and not service_fallback_verdict.wrong_answer | default(false) }}"
    service_state_now: "{{ 'is serving again' if service_fallback_verdict.answers is defined else 'is back, but does not answer yet' }}"
    service_stopped: "The {{ 'replica' if service_work.has_company else 'service' }} is stopped on all of its nodes."
    service_lost: "{{ ' ' ~ service_work.lost_fallback if service_work.lost_fallback else '' }}"
    service_back: "{{ service_work.in_the_way.values() | flatten | unique }}"
    service_down: "{{ service_work.stopped | difference(service_back) }}"
    service_room: >-
      {{ ' Stopped to make room, and now started again by their nodes: ' ~ service_back | join(', ') ~ '.' if service_back else ''
      }}{{ ' Stopped to make room, until the next run: ' ~ service_down | join(', ') ~ '.' if service_down else '' }}
    service_restored: Release {{ service_work.fallback.release }} {{ service_state_now }}.
  run_once: true
