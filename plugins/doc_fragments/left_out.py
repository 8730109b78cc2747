"""The option that `LEFT_OUT_IN` in plugin_utils/actions/sightings.py validates."""


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  left_out_in:
    description: The variable that holds a loop of M(rackrail.vllm.discover) over the nodes outside C(--limit), if any.
    type: str
    default: plan_left_out
"""
