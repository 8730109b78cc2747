---
DOCUMENTATION:
  name: rail_subnets
  short_description: One subnet for each rail
  version_added: 0.1.0
  description:
    - Each next rail takes the next subnet of the first one's size. Subnets that overlap are refused.
  author: Rackrail contributors (!UNKNOWN)
  positional: count
  options:
    _input:
      description: The first rail's subnet, or a list with one for each rail.
      type: raw
      required: true
    count:
      description: The number of rails.
      type: int
      required: true
EXAMPLES: |
  - name: Show three rails' subnets
    ansible.builtin.debug:
      msg: "{{ '192.168.50.0/24' | rackrail.vllm.rail_subnets(3) }}"
    # ["192.168.50.0/24", "192.168.51.0/24", "192.168.52.0/24"]
RETURN:
  _value:
    description: The subnets.
    type: list
