---
- name: Pack the applications' code
  rackrail.vllm.pack:
    folders: "{{ ray_apps_folders }}"
    destination: "{{ ray_apps_destination }}"
  register: ray_apps_packed

- name: Copy the code
  ansible.builtin.copy:
    src: "{{ ray_apps_packed.sources[ray_apps_name] }}"
    dest: "{{ ray_apps_destination }}/"
    mode: "0600"
  loop: "{{ ray_apps_folders | list }}"
  loop_control:
    loop_var: ray_apps_name

- name: Apply the applications of {{ ray_apps_cluster }}
  rackrail.vllm.ray_apps:
    cluster: "{{ ray_apps_cluster }}"
    applications: "{{ ray_apps_applications }}"
    archives: "{{ ray_apps_packed.archives }}"
    health: "{{ ray_apps_health }}"
    secrets: "{{ ray_apps_secrets or omit }}"
  when: inventory_hostname == ray_apps_head and not ray_apps_is_pending | bool

- name: Find the code that no application runs any more
  ansible.builtin.find:
    paths: "{{ ray_apps_destination }}"
    patterns: "app-*.zip"
    excludes: "{{ ray_apps_packed.archives.values() | map('basename') }}"
  register: ray_apps_unused
  when: not ansible_check_mode

- name: Remove it
  ansible.builtin.file:
    path: "{{ ray_apps_archive }}"
    state: absent
  loop: "{{ ray_apps_unused.files | default([]) | map(attribute='path') }}"
  loop_control:
    loop_var: ray_apps_archive
