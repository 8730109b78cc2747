---
- name: "{{ service_step.title }}"
  rackrail.vllm.rail_change:
    step: "{{ service_step.action }}"
    tests: "{{ service_step.tests[inventory_hostname] | default(omit) }}"
    spare_addresses: "{{ service_step.spares[inventory_hostname] | default(omit) }}"
  register: service_rail_result
