---
- name: Copy {{ model_id }}
  ansible.builtin.copy:
    src: "{{ model_depot.folder }}/{{ model_file }}"
    dest: "{{ [model_path, model_file] | path_join | dirname }}/"
    mode: "0644"
    directory_mode: "0755"
    # A file appears only once it is whole, so a copy that was cut off goes on.
    force: false
  loop: "{{ model_depot.descriptions + ([] if model_config_only else model_depot.rest) }}"
  loop_control:
    loop_var: model_file

- name: Check the copy
  rackrail.vllm.model:
    path: "{{ model_path }}"
    config_only: "{{ model_config_only }}"
