---
- name: See which software the node has
  rackrail.vllm.depot:
    sha256: "{{ depot_sha256 or omit }}"
  check_mode: true
  changed_when: false
  register: depot_found

- name: Copy the depot's software
  ansible.builtin.copy:
    src: "{{ depot_archive }}"
    dest: /var/cache/rackrail-depot.tar
    mode: "0600"
  when: depot_archive | length > 0 and depot_found.sha256 != depot_sha256 and not ansible_check_mode

- name: Unpack it, or remove it
  rackrail.vllm.depot:
    sha256: "{{ depot_sha256 or omit }}"
