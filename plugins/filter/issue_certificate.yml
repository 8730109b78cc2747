---
DOCUMENTATION:
  name: issue_certificate
  short_description: "Internal: A server's certificate from a cluster's authority"
  description:
    - Each call makes another key. Use it only where C(no_log) applies.
    - It is for the collection's own roles and playbooks, and can change in any release.
  author: Rackrail contributors (!UNKNOWN)
  positional: names
  options:
    _input:
      description: The result of P(rackrail.vllm.new_authority#filter).
      type: str
      required: true
    names:
      description: The names and addresses by which clients reach the server.
      type: list
      elements: str
      required: true
RETURN:
  _value:
    description: C(certificate) and C(key), as PEM.
    type: dict
