---
DOCUMENTATION:
  name: service_status
  short_description: "Internal: The status of every service"
  description:
    - Joins the nodes' reports into what C(rackrail status --json) prints.
    - It is for the collection's own roles and playbooks, and can change in any release.
  author: Rackrail contributors (!UNKNOWN)
  positional: node_reports
  options:
    _input:
      description: The result of M(rackrail.vllm.settings).
      type: dict
      required: true
    node_reports:
      description: Each host's result of M(rackrail.vllm.status).
      type: dict
      required: true
RETURN:
  _value:
    description: C(services), each with C(healthy), C(url), C(model) and C(hosts).
    type: dict
