---
depot_archive: "{{ rackrail_plan.work.depot.software.archive | default('') }}"
depot_sha256: "{{ rackrail_plan.work.depot.software.sha256 | default('') }}"
