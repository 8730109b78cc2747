---
argument_specs:
  main:
    short_description: "Internal: Run the gateway that C(rackrail_gateway) calls for, and verify it"
    description:
      - Follows its own tasks C(prepare), which run on the nodes. The playbook C(serve) has both, under the tag C(gateway).
      - It is for the collection's own playbooks and roles, and can change in any release.
    options:
      gateway_planned:
        description: "Internal: The gateway, and each host's work for it. Defaults to what C(prepare) has left."
        type: dict
      gateway_is_last:
        description: False before a rollout, when nothing is verified and no host's gateway is closed.
        type: bool
    examples: |
      - hosts: gateways
        become: true
        roles:
          - role: rackrail.vllm.gateway
