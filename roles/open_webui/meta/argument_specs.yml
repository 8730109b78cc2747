---
argument_specs:
  main:
    short_description: Run Open WebUI with sign-up closed, on a node that has Docker
    options:
      open_webui_state:
        description: Without it, its accounts and chats stay on the node.
        type: str
        choices: [present, absent]
      open_webui_image:
        description: The image, such as V(ghcr.io/open-webui/open-webui:v0.12.4).
        type: str
      open_webui_file:
        description: An archive on the node from which to load O(open_webui_image).
        type: str
      open_webui_connections:
        description: The endpoints, each with its C(url), and perhaps a C(key_file), and a C(certificate) or C(certificate_file) to trust.
        type: list
        elements: dict
      open_webui_password_copy:
        description: A file on the controller for the administrator's first password.
        type: str
      open_webui_settings:
        description: C(listen), C(port), C(admin_email) and C(env). Defaults to C(rackrail_webui).
        type: raw
        no_log: true
      open_webui_planned:
        description: "Internal: The plan's values for all but the settings, without the prefix."
        type: dict
    examples: |
      - hosts: gpu_nodes[0]
        become: true
        roles:
          - role: rackrail.vllm.docker
          - role: rackrail.vllm.open_webui
            open_webui_image: ghcr.io/open-webui/open-webui:v0.12.4
            open_webui_password_copy: "{{ inventory_dir }}/credentials/open-webui.password"
            open_webui_connections:
              - url: http://192.168.50.2:8000/v1
                key_file: "{{ inventory_dir }}/credentials/llm.key"
