---
membership_map: "{{ rackrail_plan.work.shared.membership }}"
membership_adopt: "{{ rackrail_plan.work.hosts[inventory_hostname].membership.adopt | default(false) }}"
