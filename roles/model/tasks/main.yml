---
- name: Install the downloader
  ansible.builtin.include_tasks: tools.yml
  when: model_download | bool and not model_depot and not ansible_check_mode

- name: Take the model from the depot
  ansible.builtin.include_tasks: depot.yml
  when: model_download | bool and model_depot | length > 0 and model_wait | bool and not ansible_check_mode

- name: Download {{ model_id }}
  rackrail.vllm.model:
    path: "{{ model_path }}"
    id: "{{ model_id }}"
    revision: "{{ model_revision or omit }}"
    config_only: "{{ model_config_only }}"
    wait: "{{ model_wait }}"
    python: "{{ model_tools }}/bin/python"
    token: "{{ model_token or omit }}"
    env: "{{ model_env }}"
  when: model_download | bool and (not model_depot or ansible_check_mode)

- name: Check every shard
  rackrail.vllm.model:
    path: "{{ model_path }}"
    id: "{{ model_id or omit }}"
  when: not model_download | bool
