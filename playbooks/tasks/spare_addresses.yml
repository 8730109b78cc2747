---
- name: Check that each NIC is cabled to the rail that it is to be
  rackrail.vllm.rail_change:
    step: check_cabling
    tests: "{{ rackrail_plan.work.rail_changes[inventory_hostname].cabling }}"
  when: rackrail_plan.work.rail_changes[inventory_hostname].cabling | length > 0

- name: Give the rails their new addresses beside the old
  rackrail.vllm.rail_change:
    step: give_spares
    spare_addresses: "{{ rackrail_plan.work.rail_changes[inventory_hostname].spares }}"
