"""See the documentation in modules/settings.py."""

import time

from ..module_utils.base.changes import Params, Result
from ..module_utils.base.names import replica_name
from ..plugin_utils.actions.cluster_action import ClusterAction
from ..plugin_utils.actions.sightings import LEFT_OUT_IN, identified, sighted
from ..plugin_utils.plan.watch_list import watch_list
from ..plugin_utils.rollout.status import DescribedGateway
from ..plugin_utils.settings.cluster import Cluster


class ActionModule(ClusterAction):
    options = LEFT_OUT_IN | {"reports_in": {"type": "str"}}

    def decide(self, cluster: Cluster, args: Params) -> Result:
        down = []
        if variable := args["reports_in"]:
            hosts = [host for host in self.variables["ansible_play_hosts_all"] if host in cluster.hosts]
            reports = {host: self.registered(host, variable) for host in hosts}
            answered = {host: report for host, report in reports.items() if "services" in report}
            down = [host for host in hosts if host not in answered]
            cluster = identified(cluster, sighted(answered, self.variables, args), adopts=False)
        return {
            "id": cluster.id,
            "now": int(time.time()),
            "down": down,
            "watch": {host: watch_list(cluster, host) for host in cluster.hosts},
            "url_hosts": {host: cluster.url_host(host) for host in cluster.hosts},
            "gateway": _gateway(cluster),
            "credentials_path": cluster.credentials_path,
            "services": {name: _described(name, cluster) for name in cluster.endpoints},
        }


def _gateway(cluster: Cluster) -> DescribedGateway | None:
    if cluster.gateway is None:
        return None
    hosts = {host: cluster.url_host(host) for host in cluster.gateway_hosts}
    return {"is_wanted": bool(cluster.gateway), "hosts": hosts, "certificate_file": cluster.gateway_certificate_file}


def _described(name: str, cluster: Cluster) -> Result:
    service = cluster.endpoints[name]
    questions = service.proof.questions if service.proof else None
    return {
        "kind": service.package,
        "hosts": cluster.endpoint_hosts(name),
        "model": service.served_names(name)[0],
        "replicas": {
            replica_name(pool, number + 1): cluster.service_hosts[pool]
            for pool in cluster.pools(name)
            for number in range(cluster.services[pool].fixed_replicas or 1)
        },
        "parked": service.is_parked,
        "is_auto": any(cluster.services[pool].fixed_replicas is None for pool in cluster.pools(name)),
        "door_hosts": cluster.door_hosts.get(name),
        "port": service.port,
        "keyed": service.api_key.first is not False,
        "tls": bool(service.tls),
        "certificate_file": cluster.certificate_file(name),
        "proof": service.proof.terms() if service.proof else None,
        "questions": str(cluster.local_path(questions).absolute()) if questions else None,
    }
