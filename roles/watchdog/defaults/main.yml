---
watchdog_planned: >-
  {{ rackrail_plan.work.hosts[inventory_hostname].watchdog | combine({'roster': rackrail_plan.work.shared.watchdog.roster}) }}
watchdog_token_from: "{{ rackrail_plan.work.shared.watchdog.token_from or '' }}"
