---
- name: Look for the image
  community.docker.docker_image_info:
    name: "{{ engine_image }}"
  register: engine_found

- name: Bring it to Docker
  when: engine_found.images | length == 0
  vars:
    engine_copy: /var/cache/rackrail-depot/image.tar
  block:
    - name: Copy the image from the depot
      ansible.builtin.copy:
        src: "{{ engine_depot_file }}"
        dest: "{{ engine_copy }}"
        mode: "0600"
      when: not engine_file

    - name: Load the image
      community.docker.docker_image_load:
        path: "{{ engine_file or engine_copy }}"
        timeout: 3600
  always:
    - name: Remove the copy
      ansible.builtin.file:
        path: "{{ engine_copy }}"
        state: absent
      when: not engine_file
