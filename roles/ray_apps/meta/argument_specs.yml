---
argument_specs:
  main:
    short_description: Have exactly these Serve applications on a running Ray cluster
    description: Run it on all of the cluster's nodes, since each needs the code.
    options:
      ray_apps_cluster:
        description: The cluster's name.
        type: str
        required: true
      ray_apps_head:
        description: The cluster's head. Defaults to the play's first host.
        type: str
      ray_apps_applications:
        description: As in the config of Ray Serve, without C(working_dir).
        type: list
        elements: dict
      ray_apps_folders:
        description: By application, the folder on the controller that has its code.
        type: dict
      ray_apps_health:
        description: By application, a request to try, with its C(path), perhaps a C(body), and the texts to C(expect).
        type: dict
      ray_apps_secrets:
        description: The applications and their health checks again, as JSON, with the values that are not to be shown.
        type: str
      ray_apps_is_pending:
        description: Whether check mode has left the cluster unstarted, so that it cannot be asked.
        type: bool
      ray_apps_planned:
        description: "Internal: The plan's values for the head, applications, folders and health, without the prefix."
        type: dict
    examples: |
      - hosts: gpu_nodes
        become: true
        roles:
          - role: rackrail.vllm.ray_apps
            ray_apps_cluster: work
            ray_apps_folders: {translate: examples/translate}
            ray_apps_applications:
              - {name: translate, route_prefix: /translate, import_path: "translator:build"}
