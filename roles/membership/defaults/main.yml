---
membership_map: "{{ rackrail_plan.work.membership }}"
membership_adopt: "{{ inventory_hostname in rackrail_plan.work.adopted | default([]) }}"
