---
DOCUMENTATION:
  name: gateway_hosts
  short_description: "Internal: The hosts that run the gateway, are to run it, or have its usage"
  description:
    - Of the records, the newest counts.
    - It is for the collection's own roles and playbooks, and can change in any release.
  author: Rackrail contributors (!UNKNOWN)
  positional: records
  options:
    _input:
      description: The hosts that the inventory names.
      type: raw
      required: true
    records:
      description: Each node's record of the gateway, or null.
      type: list
      elements: raw
      required: true
RETURN:
  _value:
    description: Their names.
    type: list
    elements: str
