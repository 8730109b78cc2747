---
DOCUMENTATION:
  name: summed_usage
  short_description: "Internal: The usage of all of the gateway's hosts"
  description:
    - Sums it by day, key and model.
    - It is for the collection's own roles and playbooks, and can change in any release.
  author: Rackrail contributors (!UNKNOWN)
  options:
    _input:
      description: By host, the result of M(rackrail.vllm.usage).
      type: dict
      required: true
RETURN:
  _value:
    description: The C(usage), and why each host that is C(missing) could not be asked.
    type: dict
