---
argument_specs:
  main:
    short_description: Provide vLLM as an image or a venv, and learn its versions and flags
    options:
      engine_image:
        description: An image to pull. Give this or O(engine_venv).
        type: str
      engine_file:
        description: An archive on the node from which to load O(engine_image) instead.
        type: str
      engine_depot_file:
        description: "Internal: Such an archive on the controller. The plan names it, where there is a depot."
        type: str
      engine_depot_room:
        description: "Internal: The bytes that must be free on the node before that archive is copied."
        type: int
      engine_venv:
        description: The folder of a virtual environment to build.
        type: str
      engine_python:
        description: The Python of the venv.
        type: str
      engine_requirements:
        description: Pinned packages for the venv.
        type: list
        elements: str
      engine_package:
        description: What the engine must have. A Ray cluster's needs no vLLM.
        type: str
        choices: [vllm, ray]
      engine_install:
        description: Whether this node installs it. Of the nodes that share a venv, only one may.
        type: bool
      engine_container_options:
        description: Options of C(docker run) that give the image the node's GPUs.
        type: list
        elements: str
      engine_planned:
        description: "Internal: The plan's values for all of the above, without the prefix."
        type: dict
    examples: |
      - hosts: gpu_nodes
        become: true
        roles:
          - role: rackrail.vllm.engine
            engine_image: vllm/vllm-openai:v0.32.0
