"""The option that `PROBE` in module_utils/contracts/options.py validates."""


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  probe:
    description: How a release is verified and supervised, from M(rackrail.vllm.plan).
    type: dict
    suboptions:
      model: {description: The name under which the model is served., type: str, required: true}
      nodes: {description: Hosts with addresses. The head is first., type: list, elements: list, required: true}
      checks: {description: Prompts and the answers to expect., type: list, elements: dict, required: true}
      watch_port: {description: The supervisors' port., type: int, required: true}
      engine_port: {description: The engine's port., type: int, required: true}
      ranks: {description: The number of data-parallel ranks., type: int, required: true}
      start_timeout: {description: As the service's key., type: int}
      hang_timeout: {description: As the service's key., type: int}
      drain_timeout: {description: As the service's key., type: int}
      max_failed_starts: {description: As the service's key., type: int}
      edition: {description: A hash of the service's settings., type: str}
      ready_path: {description: The path that shows readiness under Ray Serve., type: str}
      ray: {description: A Ray cluster's C(dashboard_port) and C(gpus)., type: dict}
      gid_index: {description: The index at which its rails must have their GIDs., type: int}
      task: {description: What the model does if it does not generate text., type: str}
      adapters: {description: The checks of each LoRA adapter., type: dict}
      hybrid: {description: Every node has an API server., type: bool}
      provisional: {description: No rollback leads to this release., type: bool}
"""
