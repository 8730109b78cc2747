---
- name: Try the new rails
  rackrail.vllm.rails:
    rails: "{{ service_rails.wanted }}"
    spare_addresses: "{{ service_rails.spares }}"
    revert_after: "{{ rackrail_rail_revert_after | default(omit, true) }}"
    hold: true
  when: inventory_hostname in service_work.rails

- name: Send full-size packets on them
  rackrail.vllm.rail_change:
    step: prove
    tests: "{{ service_rails.tests }}"
  register: service_rail_proof
  when: inventory_hostname in service_work.rails

- name: Undo them, since they fail
  when: service_rail_faults | length > 0
  vars:
    service_rail_faults: >-
      {{ hostvars | rackrail.vllm.by_host(service_work.rails, 'service_rail_proof') | dict2items | selectattr('value.faults') }}
  block:
    - name: Put the old rails back
      rackrail.vllm.rail_change:
        step: undo
      when: inventory_hostname in service_work.rails

    - name: Put the replica back
      ansible.builtin.include_tasks: undo.yml
      vars:
        service_verdict:
          rail_faults: "{{ service_rail_faults | map(attribute='key') | zip(service_rail_faults | map(attribute='value.faults')) }}"

- name: Keep the new rails
  rackrail.vllm.rails:
    rails: "{{ service_rails.wanted }}"
    keep: true
  when: inventory_hostname in service_work.rails and not ansible_check_mode
