---
reboot_allowed: "{{ rackrail_reboot | default(none) }}"
reboot_batch: "{{ rackrail_reboot_batch | default(none) }}"
reboot_timeout: "{{ rackrail_reboot_timeout | default(none) }}"
reboot_only: "{{ ansible_play_hosts }}"
