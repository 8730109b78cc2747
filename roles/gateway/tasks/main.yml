---
- name: Give a host that is no node its watchdog
  ansible.builtin.include_role:
    name: rackrail.vllm.watchdog
  vars:
    watchdog_planned: "{{ gateway_watchdogs.outsiders[inventory_hostname] | combine({'roster': gateway_watchdogs.roster}) }}"
    watchdog_token_from: "{{ gateway_watchdogs.token_from or '' }}"
  when: inventory_hostname in gateway_watchdogs.outsiders | default({})

- name: Open the gateway
  ansible.builtin.include_tasks: open.yml
  when: gateway_here.is_due and gateway_here.state == 'open'

- name: Ask each service through the gateway
  rackrail.vllm.gateway:
    state: verified
    questions: "{{ gateway_planned.questions }}"
  when: gateway_is_last and gateway_here.state == 'open' and not ansible_check_mode

- name: Give the other hosts its record, and close it where it is to leave
  ansible.builtin.include_tasks: configure.yml
  when: gateway_here.is_due and gateway_here.state != 'open' and (gateway_is_last or not gateway_here.is_leaving)
