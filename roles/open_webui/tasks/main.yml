---
- name: Have the image
  ansible.builtin.include_role:
    name: rackrail.vllm.engine
    tasks_from: image
  vars:
    engine_image: "{{ open_webui_image }}"
    engine_file: "{{ open_webui_file }}"
  when: open_webui_state == 'present' and not ansible_check_mode

- name: Have the administrator's first password
  ansible.builtin.include_role:
    name: rackrail.vllm.secret
  vars:
    secret_path: /var/lib/rackrail/webui/admin.password
    secret_copy: "{{ open_webui_password_copy }}"
    secret_hosts: ["{{ inventory_hostname }}"]
  when: open_webui_state == 'present'

- name: Make sure that Open WebUI is {{ open_webui_state }}
  rackrail.vllm.open_webui:
    state: "{{ open_webui_state }}"
    settings: "{{ open_webui_settings | combine({'image': open_webui_image}, open_webui_issued) if open_webui_state == 'present' else omit }}"
    connections: "{{ open_webui_connections }}"
  vars:
    open_webui_issued: >-
      {{ {'tls': secret_authority | rackrail.vllm.issue_certificate(open_webui_planned.names)}
         if open_webui_planned.names | default([]) else {} }}
