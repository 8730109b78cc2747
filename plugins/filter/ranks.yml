---
DOCUMENTATION:
  name: ranks
  short_description: The ranks that each node holds
  version_added: 0.1.0
  description:
    - Fills the hosts in the order given. A layout that does not match the GPUs is refused, with ones that do.
  author: Rackrail contributors (!UNKNOWN)
  positional: layout, gpus_per_node
  options:
    _input:
      description: Host names, the head first.
      type: list
      required: true
    layout:
      description: The keys C(tensor), C(pipeline), C(data) and C(expert).
      type: dict
      required: true
    gpus_per_node:
      description: The GPUs that each host gives.
      type: int
      required: true
EXAMPLES: |
  - name: Show the second node's first data-parallel rank
    ansible.builtin.debug:
      msg: "{{ (['a', 'b'] | rackrail.vllm.ranks({'tensor': 2, 'data': 8}, 8))[1].data_ranks[0] }}"
    # 4
RETURN:
  _value:
    description: For each host its C(host), C(node_rank), C(ranks) (one a GPU) and C(data_ranks).
    type: list
