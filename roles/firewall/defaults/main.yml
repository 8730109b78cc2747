---
firewall_members: "{{ rackrail_plan.work.shared.firewall }}"
firewall_closed: "{{ rackrail_plan.work.hosts[inventory_hostname].firewall.closed }}"
firewall_open: "{{ rackrail_plan.work.hosts[inventory_hostname].firewall.open | default([]) }}"
firewall_doors: "{{ rackrail_plan.work.hosts[inventory_hostname].firewall.doors | default([]) }}"
firewall_site: "{{ rackrail_plan.work.hosts[inventory_hostname].firewall.site | default(rackrail_firewall | default(true)) }}"
