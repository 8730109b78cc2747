---
- name: Gather the rails' faults
  ansible.builtin.set_fact:
    service_verdict:
      rails: "{{ hostvars | rackrail.vllm.by_host(service_step.hosts, 'service_rail_result') }}"
  run_once: true

- name: Undo the rails, since they fail
  ansible.builtin.include_tasks: recover.yml
  when: service_verdict.rails.values() | selectattr('faults') | length > 0
