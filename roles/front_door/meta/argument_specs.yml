---
argument_specs:
  main:
    short_description: Serve an engine's inference API on a public port, behind its key
    options:
      front_door_service:
        description: The service's name. Its key is in C(/var/lib/rackrail/doors/NAME/api.key).
        type: str
        required: true
      front_door_port:
        description: The port to which clients connect.
        type: int
      front_door_engine:
        description: The engine's address and port, or those of several replicas.
        type: list
        elements: str
      front_door_keyed:
        description: Whether requests need the key.
        type: bool
      front_door_sequence_limit:
        description: The most answers that one request may ask for. By default the plan's, or 256.
        type: int
      front_door_prompt_logprobs_limit:
        description: The most tokens in a prompt whose log-probabilities a request may ask for. By default the plan's, or 2048.
        type: int
      front_door_schema_limit:
        description: Bounds a request's schemas, as the service key does. By default the plan's, or 1000.
        type: int
      front_door_media_domains:
        description: The hosts from which the engine may fetch a request's media, or C(*). By default the plan's, or none.
        type: list
        elements: str
      front_door_secrets:
        description: JSON with more C(keys), and for TLS a C(certificate) and its C(key) as PEM.
        type: json
        no_log: true
      front_door_runs_here:
        description: False on a node that only has to know of the door.
        type: bool
      front_door_planned:
        description: "Internal: The door as the plan has it, which gives the port, the engines, the limits and the balancing."
        type: dict
    examples: |
      - hosts: gpu_nodes
        become: true
        roles:
          - role: rackrail.vllm.secret
            secret_path: /var/lib/rackrail/doors/own/api.key
            secret_copy: "{{ inventory_dir }}/credentials/own.key"
          - role: rackrail.vllm.front_door
            front_door_service: own
            front_door_port: 9000
            front_door_engine: 127.0.0.1:8001
