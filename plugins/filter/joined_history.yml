---
DOCUMENTATION:
  name: joined_history
  short_description: "Internal: The history of all hosts"
  description:
    - What one run has done alike on several hosts becomes one event.
    - It is for the collection's own roles and playbooks, and can change in any release.
  author: Rackrail contributors (!UNKNOWN)
  options:
    _input:
      description: By host, the result of M(rackrail.vllm.history).
      type: dict
      required: true
RETURN:
  _value:
    description: The C(events), and why each host that is C(missing) could not be asked.
    type: dict
