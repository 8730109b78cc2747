---
- name: "{{ service_step.title }}"
  rackrail.vllm.rails:
    rails: "{{ service_step.rails[inventory_hostname] }}"
    spare_addresses: "{{ service_step.spares[inventory_hostname] }}"
    revert_after: "{{ rackrail_rail_revert_after | default(omit, true) }}"
    hold: "{{ service_step.mode == 'Try' }}"
    keep: "{{ service_step.mode == 'Keep' }}"
