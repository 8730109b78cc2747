---
- name: Copy the list of files, which shows what a copy that is cut off still lacks
  ansible.builtin.copy:
    src: "{{ model_depot.folder }}/.rackrail-model.json"
    dest: "{{ model_path }}/"
    mode: "0644"
    directory_mode: "0755"
    force: false

- name: Find what the folder lacks
  rackrail.vllm.model:
    path: "{{ model_path }}"
    list_only: true
  register: model_listed

- name: Copy {{ model_id }}
  ansible.builtin.copy:
    src: "{{ model_depot.folder }}/{{ model_file }}"
    dest: "{{ [model_path, '.cache/incoming', model_file] | path_join | dirname }}/"
    mode: "0644"
    directory_mode: "0755"
    # A file appears only once it is whole, so a copy that was cut off goes on.
    force: false
  loop: "{{ (model_depot.descriptions + ([] if model_config_only else model_depot.rest)) | select('in', model_listed.absent) }}"
  loop_control:
    loop_var: model_file

- name: Put in place the files that have the hub's hashes
  rackrail.vllm.hashes:
    path: "{{ model_path }}"
    from_depot: true

- name: Check the copy
  rackrail.vllm.model:
    path: "{{ model_path }}"
    config_only: "{{ model_config_only }}"
