---
rocm_version: "{{ rackrail_rocm_version | default(none) }}"
rocm_packages: >-
  {{ rackrail_plan.work.hosts[inventory_hostname].machine.rocm_packages | default(rackrail_rocm_packages) | default(none) }}
rocm_users: "{{ rackrail_gpu_users | default(none) }}"
