---
- name: Let the doors finish their requests
  rackrail.vllm.maintenance:
    state: closed
  when: inventory_hostname in reboot_hosts

# A batch that does not come back keeps the next from going down.
- name: Reboot {{ reboot_hosts | join(', ') }}
  ansible.builtin.reboot:
    msg: Rackrail reboots this node, since {{ reboot_work.need.reasons | join('; ') }}
    reboot_timeout: "{{ reboot_work.timeout }}"
    # SSH answers before the GPUs are set up. A unit that has failed is for the checks to judge.
    test_command: timeout 300 systemctl is-system-running --wait || true
  when: inventory_hostname in reboot_hosts
  any_errors_fatal: true
