---
argument_specs:
  main:
    short_description: Give the nodes of a service's Ray cluster their token
    options:
      ray_service:
        description: The service's name. Its unit runs Ray, so that Ray and vLLM start and end as one.
        type: str
        required: true
      ray_token_copy:
        description: The token's file on the controller.
        type: str
        required: true
      ray_hosts:
        description: The cluster's nodes. Defaults to the play's.
        type: list
        elements: str
    examples: |
      - hosts: gpu_nodes
        become: true
        roles:
          - role: rackrail.vllm.ray
            ray_service: own
            ray_token_copy: "{{ inventory_dir }}/credentials/own.ray-token"
