---
# For `rackrail logs` and `rackrail tunnel`, which give the variables. It connects to no host.
- name: Work out how to reach the nodes
  hosts: "{{ login_hosts | default('gpu_nodes') }}"
  become: true
  gather_facts: false
  tasks:
    - name: Check the settings  # noqa: run-once[task]
      rackrail.vllm.settings:
      run_once: true
      any_errors_fatal: true

    - name: Read the connection settings
      rackrail.vllm.login:
        socket: "{{ login_socket }}"
