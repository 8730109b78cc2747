---
open_webui_planned: "{{ rackrail_plan.work.hosts[inventory_hostname].webui | default({}) }}"
open_webui_state: "{{ open_webui_planned.state | default('present') }}"
open_webui_image: "{{ open_webui_planned.image | default('') }}"
open_webui_file: "{{ open_webui_planned.file | default('', true) }}"
open_webui_connections: "{{ open_webui_planned.connections | default([]) }}"
open_webui_password_copy: "{{ open_webui_planned.password_copy | default('') }}"
open_webui_settings: "{{ (rackrail_webui | from_yaml) if rackrail_webui | default(false) else {} }}"
