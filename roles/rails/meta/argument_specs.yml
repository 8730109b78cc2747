---
argument_specs:
  main:
    short_description: Configure the backend NICs through netplan, or NetworkManager where there is no netplan
    options:
      rails_wanted:
        description: Each rail's C(interface), C(address) and C(mtu), and a routed one's C(gateway). Defaults to the plan's.
        type: list
        elements: dict
      rails_revert_after:
        description: Seconds after which a node that the controller cannot reach undoes the change.
        type: int
    examples: |
      - hosts: gpu_nodes
        become: true
        roles:
          - role: rackrail.vllm.rails
            rails_wanted:
              - interface: eth2
                address: 192.168.50.{{ groups.gpu_nodes.index(inventory_hostname) + 2 }}/24
                mtu: 4200
