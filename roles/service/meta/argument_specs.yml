---
argument_specs:
  main:
    short_description: Run every replica of one vLLM service under systemd, verified
    options:
      service_name:
        description: The service's name in C(rackrail_services).
        type: str
        required: true
      service_state:
        description: >-
          What should be true of the service, by default V(present). V(previous) takes its latest change back, and
          V(restarted) restarts its replicas one at a time.
        type: str
        choices:
          - present
          - previous
          - restarted
          - stopped
          - absent
      service_force:
        description: Stop the last serving replica of a service that has several, if the change needs that.
        type: bool
      service_only_trials:
        description: With V(previous), go back only from a trial of C(rackrail tune).
        type: bool
    examples: |
      - hosts: gpu_nodes
        become: true
        roles:
          - role: rackrail.vllm.plan
          - role: rackrail.vllm.service
            service_name: llm
            service_state: stopped
