---
monitoring_planned: "{{ rackrail_plan.work.hosts[inventory_hostname].monitoring | default({}) }}"
