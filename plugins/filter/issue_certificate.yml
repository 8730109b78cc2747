---
DOCUMENTATION:
  name: issue_certificate
  short_description: A server's certificate from a cluster's authority
  description:
    - Each call makes another key. Use it only where C(no_log) applies.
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
EXAMPLES: |
  - name: Make a certificate
    ansible.builtin.set_fact:
      tls: "{{ authority | rackrail.vllm.issue_certificate(['gpu01.example.com']) }}"
    no_log: true
RETURN:
  _value:
    description: C(certificate) and C(key), as PEM.
    type: dict
