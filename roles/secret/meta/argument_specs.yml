---
argument_specs:
  main:
    short_description: Give a group of nodes one secret, and keep a copy on the controller
    options:
      secret_path:
        description: The file on the nodes, which only root can read.
        type: str
        required: true
      secret_copy:
        description: The file on the controller. By default it keeps none.
        type: str
      secret_hosts:
        description: The nodes that share it. Defaults to the play's.
        type: list
        elements: str
      secret_given:
        description: The value. Without one it is the nodes' own, else the copy's, else new.
        type: str
        no_log: true
    examples: |
      - hosts: gpu_nodes
        become: true
        roles:
          - role: rackrail.vllm.secret
            secret_path: /etc/own/token
            secret_copy: "{{ inventory_dir }}/credentials/own.token"
