---
argument_specs:
  main:
    short_description: Check the nodes' health and versions, and change nothing
    description: The report is registered as C(check_result.report).
    options:
      check_gate:
        description: Judge the rackrail_facts that the role plan has registered, and ask no node or BMC.
        type: bool
      check_fail:
        description: Fail if a check fails or a node is unreachable. A gate always does.
        type: bool
      check_burn:
        description: Also load the idle GPUs, and name any that is wrong or slower than its peers.
        type: bool
      check_bundle:
        description: A file on the controller for the nodes' redacted facts, from which a plan can be made.
        type: str
    examples: |
      - hosts: gpu_nodes
        become: true
        roles:
          - role: rackrail.vllm.check
