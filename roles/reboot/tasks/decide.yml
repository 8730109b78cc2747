---
- name: Look for what waits for a reboot
  rackrail.vllm.assess:
    role: reboot
    settings:
      reboot: "{{ reboot_allowed }}"
      reboot_batch: "{{ reboot_batch }}"
      reboot_timeout: "{{ reboot_timeout }}"
  register: reboot_work
  when: inventory_hostname in reboot_only

- name: Put the nodes in batches
  rackrail.vllm.reboots:
    needs: "{{ hostvars | rackrail.vllm.by_host(ansible_play_hosts | intersect(reboot_only), 'reboot_work') }}"
    done: "{{ reboot_done }}"
  register: reboot_order
  run_once: true
  any_errors_fatal: true
