---
DOCUMENTATION:
  name: left_without
  short_description: "Internal: The services that would be down without some hosts"
  description:
    - Names each service, or its prefill or decode pool, whose serving replicas or whose doors all have one of the hosts.
    - Names the gateway too, if the input has it and it runs on no other host.
    - It is for the collection's own roles and playbooks, and can change in any release.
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
RETURN:
  _value:
    description: For each, a sentence that says what it would lack.
    type: list
    elements: str
