---
# For AWX: `ansible-builder build --tag rackrail-ee`, in this folder. docs/getting-started/install.md has the rest.
version: 3

images:
  base_image:
    name: rockylinux/rockylinux:9

dependencies:
  python_interpreter:
    package_system: python3.12
    python_path: /usr/bin/python3.12
  ansible_core:
    package_pip: ansible-core>=2.19
  ansible_runner:
    package_pip: ansible-runner>=2.4
  system:
    - openssh-clients [platform:rpm]
  galaxy:
    collections:
      - {name: collection/rackrail-vllm-0.1.0.tar.gz, type: file}

additional_build_files:
  # From `ansible-galaxy collection build --output-path dist`.
  - {src: dist/rackrail-vllm-0.1.0.tar.gz, dest: collection}

additional_build_steps:
  append_final:
    - ENV ANSIBLE_INVENTORY_IGNORE_REGEX='^credentials$,\.(?i:csv|tsv|jsonl|ndjson|jinja|j2|ogg|mp3|flac|wav)$' ANSIBLE_PIPELINING=true ANSIBLE_FORKS=50
    - ENV ANSIBLE_SSH_ARGS="-C -o ControlMaster=auto -o ControlPersist=60s -o ServerAliveInterval=10 -o ServerAliveCountMax=3"
