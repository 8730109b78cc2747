---
- name: Gather on a connected node, and carry the depot to a lab with no way out
  hosts: localhost
  gather_facts: false
  vars:
    cache: "{{ lookup('ansible.builtin.env', 'RACKRAIL_CACHE', default='/var/cache/rackrail-lab') }}"
  tasks:
    - name: Do as an operator would
      ansible.builtin.command:
        argv: "{{ item }}"
      loop:
        - [rackrail, lab, up]
        - [rackrail, gather, -i, "{{ cache }}/run/inventory", --on, node1, /mnt/shared/depot]
        - [mv, "{{ cache }}/run/shared/depot", "{{ cache }}/carried-depot"]
        - [rackrail, lab, down]
        - [rackrail, lab, up, --air-gap]
        - [mv, "{{ cache }}/carried-depot", "{{ cache }}/run/depot"]
      changed_when: true
