# Copyright: Rackrail contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: nodes
short_description: "Internal: The hosts of a play, from the run's latest plan"
description:
  - It is for the collection's own playbooks, and can change in any release.
author: Rackrail contributors (!UNKNOWN)
options:
  _terms:
    description: Which nodes.
    type: str
    required: true
    choices:
      reached: All but those that the plan found to be down.
      unplanned: All of them, unless the run has a plan.
      unfinished: Those that were reached, if there is anything left to do or to report after the services.
"""

EXAMPLES = "# fmt: text (for an example, see playbooks/plays/set_up.yml)"

RETURN = r"""
_list:
  description: Host patterns.
  type: list
  elements: str
"""

from collections.abc import Mapping, Sequence
from typing import Any

from ansible.plugins.lookup import LookupBase

from ..plugin_utils.settings.cluster import GROUP

NONE = "!all"


class LookupModule(LookupBase):
    def run(self, terms: Sequence[str], variables: Mapping[str, Any], **__: object) -> list[str]:
        (which,), nodes = terms, variables["groups"].get(GROUP, [])
        # There are no hostvars until the first play has begun.
        of_nodes = map(variables["hostvars"].raw_get, nodes) if "hostvars" in variables else ()
        planned = [found for found in of_nodes if _has_plan(found)]
        if which == "unplanned":
            # With no nodes Ansible would skip every play and end green, so the controller gets to say what is wrong.
            return [NONE if planned else GROUP if nodes else "localhost"]
        if not planned:
            return [GROUP]
        # A node that has dropped out keeps the last plan that it saw.
        work = max((found["rackrail_plan"]["work"] for found in planned), key=lambda work: work["occasion"]["plans"])
        has_failed = any("service_failed" in found for found in planned)
        if which == "unfinished" and not (has_failed or "finish" in work["due"]):
            return [NONE]
        return [GROUP, *(f"!{host}" for host in work["occasion"]["down"])]


def _has_plan(variables: Mapping[str, Any]) -> bool:
    """A plan that was refused is registered too, but has no work."""
    return "work" in variables.get("rackrail_plan", {})
