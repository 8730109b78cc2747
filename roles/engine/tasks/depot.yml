---
- name: Look for the image
  rackrail.vllm.image:
    name: "{{ engine_image }}"
  register: engine_lacked
  check_mode: true

- name: Bring it to Docker  # noqa: no-handler
  when: engine_lacked is changed
  vars:
    engine_copy: /var/cache/rackrail-depot/image.tar
  block:
    - name: Read the room for the archive
      ansible.builtin.command:
        argv: [df, --output=avail, --block-size=1, "{{ engine_copy | dirname }}"]
      register: engine_free
      changed_when: false

    - name: Refuse an archive that would fill the disk
      ansible.builtin.fail:
        msg: >-
          The archive of {{ engine_image }} needs {{ engine_depot_room | int | human_readable }} in {{ engine_copy | dirname }},
          with what must stay free, but there is {{ engine_free.stdout_lines[-1] | int | human_readable }}.
          Make room there, or mount a larger disk on /var/cache.
      when: engine_free.stdout_lines[-1] | int < engine_depot_room | int

    - name: Copy the image from the depot
      ansible.builtin.copy:
        src: "{{ engine_depot_file }}"
        dest: "{{ engine_copy }}"
        mode: "0600"

    - name: Load the image
      rackrail.vllm.image:
        name: "{{ engine_image }}"
        file: "{{ engine_copy }}"
  always:
    - name: Remove the copy
      ansible.builtin.file:
        path: "{{ engine_copy }}"
        state: absent
