---
- name: Install what Ansible's Docker modules need
  ansible.builtin.include_role:
    name: rackrail.vllm.packages
  vars:
    packages_wanted: [python3-requests]

- name: Pull the image
  community.docker.docker_image_pull:
    name: "{{ engine_image }}"
    # A tag that has moved must not change a running service.
    pull: not_present
    timeout: 600
  when: not (engine_file or engine_depot_file)

- name: Load the image from its file
  ansible.builtin.include_tasks: load.yml
  when: (engine_file or engine_depot_file) | length > 0
