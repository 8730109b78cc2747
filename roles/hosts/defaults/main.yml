---
hosts_entries: >-
  {{ rackrail_plan.work.shared.hosts if rackrail_plan.work.hosts[inventory_hostname].hosts.is_wanted else {} }}
