---
DOCUMENTATION:
  name: left_without
  short_description: The services that would be down without some hosts
  description:
    - Names each service, or its prefill or decode pool, whose serving replicas or whose doors all have one of the hosts.
  author: Rackrail contributors (!UNKNOWN)
  positional: hosts
  options:
    _input:
      description: The result of P(rackrail.vllm.service_status#filter).
      type: dict
      required: true
    hosts:
      description: The hosts' names.
      type: list
      elements: str
      required: true
EXAMPLES: |
  - name: Say what needs gpu01
    ansible.builtin.debug:
      msg: "{{ survey | rackrail.vllm.left_without(['gpu01']) }}"
RETURN:
  _value:
    description: For each, a sentence that says what it would lack.
    type: list
    elements: str
