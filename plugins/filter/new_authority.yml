---
DOCUMENTATION:
  name: new_authority
  short_description: A new certificate authority for a cluster
  description:
    - Each call makes another. Use it only where C(no_log) applies.
  author: Rackrail contributors (!UNKNOWN)
  options:
    _input:
      description: The cluster's id, which becomes part of the authority's name.
      type: str
      required: true
EXAMPLES: |
  - name: Make an authority
    ansible.builtin.set_fact:
      authority: "{{ 'lab' | rackrail.vllm.new_authority }}"
    no_log: true
RETURN:
  _value:
    description: Its certificate and then its key, as PEM.
    type: str
