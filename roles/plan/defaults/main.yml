---
plan_adopts: "{{ not plan_locks | bool }}"
plan_again: false
plan_locks: false
plan_offline: "{{ rackrail_offline | default(false) }}"
plan_only: ""
plan_purpose: ""
plan_focus:
