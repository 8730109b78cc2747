---
DOCUMENTATION:
  name: service_status
  short_description: The status of every service
  description:
    - Joins the nodes' reports into what C(rackrail status --json) prints.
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
EXAMPLES: |
  - name: Show the status as one node sees it
    ansible.builtin.debug:
      msg: "{{ rackrail_cluster | rackrail.vllm.service_status({inventory_hostname: report}) }}"
RETURN:
  _value:
    description: C(services), each with C(healthy), C(url), C(model) and C(hosts).
    type: dict
