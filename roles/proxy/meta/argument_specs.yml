---
argument_specs:
  main:
    short_description: Give apt, dnf, dockerd, pip and the model download one proxy
    options:
      proxy_url:
        description: An address, or a mapping of C(http_proxy), C(https_proxy) and C(no_proxy). None undoes the role.
        type: raw
        no_log: true
      proxy_bypass:
        description: A list of hosts, domains and subnets that are reached directly. The plan's has every node.
        type: raw
    examples: |
      - hosts: gpu_nodes
        become: true
        roles:
          - role: rackrail.vllm.proxy
            proxy_url: http://proxy.example.com:3128
            proxy_bypass: [.example.com]
