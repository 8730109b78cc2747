---
argument_specs:
  main:
    short_description: Prove the fabric in rising depth, and name the bad port
    description: It changes nothing, and check mode skips it. The report is registered as C(fabric_result.report).
    options:
      fabric_stages:
        description: Those that may run. C(packets) is the tests ports, packets, cross_rail and tcp.
        type: list
        elements: str
        choices: [packets, bandwidth, verbs, all_reduce, mori]
      fabric_requested:
        description: Run the heavy tests although no replica is about to start for the first time.
        type: bool
      fabric_fail:
        description: Fail if a test does.
        type: bool
    examples: |
      - hosts: gpu_nodes
        become: true
        roles:
          - role: rackrail.vllm.fabric
            fabric_stages: [packets, bandwidth]
