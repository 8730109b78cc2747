"""A made-up fabric that answers the tests' jobs as nodes would, with faults planted in it."""

from clusters import Site, link

from ansible_collections.rackrail.vllm.plugins.plugin_utils.fabric.model import Fabric
from ansible_collections.rackrail.vllm.plugins.plugin_utils.fabric.report import blank
from ansible_collections.rackrail.vllm.plugins.plugin_utils.fabric.stages import STAGES, advance

NCCL = {"status": 0, "error": None, "transports": ["IB"], "direct": True, "mori": {}}


def site_of(nodes=2, rails=8):
    site = Site([f"gpu{number:02}" for number in range(1, nodes + 1)])
    for number, facts in enumerate(site.facts.values()):
        address = f"10.0.{number // 200}.{number % 200 + 10}"
        links = {f"eth{rail + 2}": link(rdma=f"mlx5_{rail}") for rail in range(rails)}
        facts["network"] |= {"links": {"eth0": link(f"{address}/16"), **links}, "ssh_address": address}
    return site


def described(site, **settings):
    return site.plan(**{"rail_interfaces": None, "rail_subnet": "172.16.0.0/22", **settings})["work"]["fabric"]


class Wires:
    """Each fault is keyed by (host, rail). `engine` overrides what a (test, host) measures."""

    def __init__(self, description, *, requested=True, **faults):
        hosts = [member["name"] for member in description["members"]]
        self.fabric, self.faults, self.rounds = Fabric.read(description, hosts, requested=requested), faults, {}

    def prove(self, stages=tuple(STAGES)):
        report, stage, rounds = advance(self.fabric, blank(self.fabric), stages, None, {})
        while stage:
            self.rounds[stage], measured = rounds, {}
            for host, job in (item for jobs in rounds for item in jobs.items()):
                measure = {"packets": self._packets, "bandwidth": self._bandwidth}.get(stage, self._engine)
                measured.setdefault(host, []).extend(measure(host, job))
            report, stage, rounds = advance(self.fabric, report, stages, stage, measured)
        return report

    def _fault(self, kind, *ends):
        return next((self.faults[kind][end] for end in ends if end in self.faults.get(kind, {})), None)

    def _packets(self, host, job):
        for port in job["ports"]:
            reading = {
                "link": "up",
                "mac": f"{host}/{port['rail']}",
                "mtu": self.fabric.port(host, port["rail"]).mtu,
                "addresses": [port["address"]],
            }
            reading |= {"state": "ACTIVE", "rate_gbps": 400.0, "gids": {port["address"]: 3}}
            yield {
                "test": "ports",
                "rail": port["rail"],
                **reading,
                **(self._fault("reads", (host, port["rail"])) or {}),
            }
            if holders := self._fault("holders", (host, port["rail"])):
                yield {"test": "arp", "rail": port["rail"], "holders": {port["address"]: holders}}
        for trial in job["pings"] + job["tcp"]:
            ends = (host, trial["rail"]), (trial["peer"], trial["peer_rail"])
            is_cut = self._fault("dead", *ends) or self.faults.get("cut", lambda *_: False)(*ends)
            largest = self._fault("mtu", *ends)
            lost = 200 if is_cut or largest else self._fault("loss", *ends) or 0
            error = "timed out" if is_cut or self._fault("closed", ends[1]) else None
            yield {**trial, "reached": not is_cut, "lost": lost, "largest": largest, "error": error}

    def _bandwidth(self, host, job):
        for port in job["clients"]:
            ends = (host, port["rail"]), (port["peer"], port["rail"])
            gbps = self._fault("gbps", *ends) or self._fault("sends", ends[0]) or 391.0
            error = self._fault("errors", ends[0]) or (self._fault("errors", ends[1]) and "Unable to read from socket")
            measured = {"gbps": None if error else gbps, "error": error, "dmabuf": False}
            yield {"test": "bandwidth", "rail": port["rail"], "peer": port["peer"], **measured}

    def _engine(self, host, job):
        request = job["request"]
        said = {
            "verbs": [{"library": True, "memlock": -1, "faults": dict.fromkeys(request["devices"])}],
            "all_reduce": [{"wrong": 0, "sources": []}] * request["gpus"],
        }
        healthy = {"test": request["test"], "replica": job["replica"], "said": said.get(request["test"], []), **NCCL}
        yield healthy | (self._fault("engine", (request["test"], host)) or {})


def messages(report):
    return [finding["message"] for finding in report["findings"]]


def statuses(report):
    return {test: result["status"] for test, result in report["tests"].items()}


def blamed(report):
    return {(culprit["host"], culprit["rail"]) for finding in report["findings"] for culprit in finding["culprits"]}
