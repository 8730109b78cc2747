---
nfs_planned: "{{ rackrail_plan.work.hosts[inventory_hostname].nfs | default({}) }}"
nfs_source: "{{ nfs_planned.source | default(rackrail_nfs_source) | default('') }}"
nfs_path: "{{ nfs_planned.path | default(rackrail_storage_path) | default('') }}"
nfs_options: "{{ nfs_planned.options | default(rackrail_nfs_options) | default([]) }}"
nfs_needed_by: "{{ nfs_planned.needed_by | default([]) }}"
