---
- name: Install {{ engine_image or engine_venv }}
  ansible.builtin.include_tasks: "{{ 'image' if engine_image else 'venv' }}.yml"
  # In check mode the tools may not be there yet. The next task reports a missing engine as a change.
  when: engine_install | bool and not ansible_check_mode

- name: Ask the engine for its versions and flags
  rackrail.vllm.engine_report:
    image: "{{ engine_image or omit }}"
    venv: "{{ engine_venv or omit }}"
    package: "{{ engine_package }}"
    container_options: "{{ engine_container_options }}"
