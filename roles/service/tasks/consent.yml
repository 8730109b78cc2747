---
- name: Refuse to stop a service's last serving replica unasked
  ansible.builtin.fail:
    msg: "{{ service_refusals | first }}"
  vars:
    service_refusals: "{{ service_turns | map(attribute='needs_force', default={}) | combine | dict2items | map(attribute='value') }}"
  run_once: true
  when: service_refusals | length > 0 and not service_force | bool
