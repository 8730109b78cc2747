---
DOCUMENTATION:
  name: rail_addresses
  short_description: A node's address on each rail
  version_added: 0.1.0
  description:
    - A node has the same host number, its index, in every rail's subnet. A subnet that is too small is refused.
  author: Rackrail contributors (!UNKNOWN)
  positional: count, index
  options:
    _input:
      description: The first rail's subnet, or a list with one for each rail.
      type: raw
      required: true
    count:
      description: The number of rails.
      type: int
      required: true
    index:
      description: The node's index.
      type: int
      required: true
EXAMPLES: |
  - name: Show the addresses of node 3
    ansible.builtin.debug:
      msg: "{{ '192.168.50.0/24' | rackrail.vllm.rail_addresses(2, 3) }}"
    # ["192.168.50.3/24", "192.168.51.3/24"]
RETURN:
  _value:
    description: Addresses with their prefix length.
    type: list
