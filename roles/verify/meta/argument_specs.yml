---
argument_specs:
  main:
    short_description: Fail unless a service answers known prompts correctly through its front door
    options:
      verify_service:
        description: The service's name.
        type: str
        required: true
      verify_probe:
        description: Where to ask and what to expect. By default, as for the last proven release.
        type: dict
      verify_through_door:
        description: Ask through the front door.
        type: bool
      verify_every_door:
        description: Require all of the service's front doors to work, not only one.
        type: bool
      verify_timeout:
        description: Seconds to wait for an engine that is still starting.
        type: int
    examples: |
      - hosts: gpu_nodes
        become: true
        roles:
          - role: rackrail.vllm.verify
            verify_service: llm
