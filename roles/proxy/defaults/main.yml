---
proxy_url: "{{ rackrail_proxy | default(none) }}"
proxy_bypass: "{{ rackrail_plan.work.hosts[inventory_hostname].machine.no_proxy | default(rackrail_no_proxy) | default([]) }}"
