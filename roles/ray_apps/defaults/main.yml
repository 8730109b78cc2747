---
ray_apps_planned: {}
ray_apps_head: "{{ ray_apps_planned.head | default(ansible_play_hosts | first) }}"
ray_apps_applications: "{{ ray_apps_planned.applications | default([]) }}"
ray_apps_folders: "{{ ray_apps_planned.folders | default({}) }}"
ray_apps_health: "{{ ray_apps_planned.health | default({}) }}"
ray_apps_secrets: ""
ray_apps_is_pending: false
