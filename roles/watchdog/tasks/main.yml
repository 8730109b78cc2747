---
- name: Read the token with which the hosts sign their news
  ansible.builtin.slurp:
    src: /var/lib/rackrail/roster/token
  delegate_to: "{{ watchdog_token_from or inventory_hostname }}"
  register: watchdog_found
  run_once: true
  no_log: true
  when: watchdog_token_from | length > 0

# A new one is kept with the controller, for the gateway's hosts in a later play.
- name: Settle on one token
  ansible.builtin.set_fact:
    watchdog_token: "{{ watchdog_found.content | default('') | b64decode | trim or hostvars.localhost.watchdog_token | default(watchdog_new) }}"
  vars:
    watchdog_new: "{{ lookup('ansible.builtin.password', '/dev/null', chars=['ascii_letters', 'digits'], length=43) }}"
  delegate_to: localhost
  delegate_facts: true
  run_once: true
  no_log: true

- name: Run the watchdog
  rackrail.vllm.watchdog:
    state: present
    planned: "{{ watchdog_planned | combine({'node': inventory_hostname}) }}"
    token: "{{ hostvars.localhost.watchdog_token }}"
