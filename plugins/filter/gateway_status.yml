---
DOCUMENTATION:
  name: gateway_status
  short_description: "Internal: The gateway's status"
  description:
    - Joins the hosts' reports.
    - It is for the collection's own roles and playbooks, and can change in any release.
  author: Rackrail contributors (!UNKNOWN)
  positional: node_reports
  options:
    _input:
      description: The result of M(rackrail.vllm.settings).
      type: dict
      required: true
    node_reports:
      description: By host, the result of M(rackrail.vllm.status).
      type: dict
      required: true
RETURN:
  _value:
    description: It has C(gateway), unless the cluster has none.
    type: dict
