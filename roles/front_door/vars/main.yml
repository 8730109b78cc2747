---
# The folder is named in plugins/module_utils/door/router.py too.
front_door_router_version: 0.1.17
front_door_has_router: "{{ front_door_planned.prefill | default([]) | length > 0 }}"
