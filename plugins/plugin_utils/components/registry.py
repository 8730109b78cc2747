"""Every host component, as MODULE:NAME. Within a phase, their roles run in this order."""

from pkgutil import resolve_name

from .api import Component

_LISTED = (
    "software:PROXY",
    "software:DEPOT",
    "membership:COMPONENT",
    "packages:COMPONENT",
    "software:DOCKER",
    "rails:COMPONENT",
    "roce:COMPONENT",
    "hosts_file:COMPONENT",
    "firewall:COMPONENT",
    "perftest:COMPONENT",
    "nfs:SERVER",
    "nfs:CLIENT",
    "gateway.component:COMPONENT",
    "watchdog:COMPONENT",
    "webui.component:COMPONENT",
    "monitoring.component:COMPONENT",
)
COMPONENTS: list[Component] = [resolve_name(f"{__package__}.{name}") for name in _LISTED]
