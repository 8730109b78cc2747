"""Every host component. Within a phase, their roles run in this order."""

from . import firewall, hosts_file, membership, nfs, packages, perftest, rails, roce, software
from .api import Component
from .monitoring import component as monitoring
from .webui import component as webui

COMPONENTS: list[Component] = [
    software.PROXY,
    software.DEPOT,
    membership.COMPONENT,
    packages.COMPONENT,
    software.DOCKER,
    rails.COMPONENT,
    roce.COMPONENT,
    hosts_file.COMPONENT,
    firewall.COMPONENT,
    perftest.COMPONENT,
    nfs.SERVER,
    nfs.CLIENT,
    webui.COMPONENT,
    monitoring.COMPONENT,
]
