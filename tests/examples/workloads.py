"""A Ray cluster in the lab as its users see it."""

import functools
import json
import urllib.error
import urllib.request

from running import rackrail, rackrail_json

# A Ray node counts its processors, and the lab's inventory gives it only one.
COMMON = {"rackrail_services": {}, "rackrail_ray_args": {"num-cpus": 4, "object-store-memory": 200_000_000}}


class Work:
    def __init__(self, lab, common=COMMON, **keys):
        self.lab, self.keys, self._common = lab, keys, common

    def options(self, **keys):
        return self.lab.options({**self._common, "rackrail_ray_clusters": {"work": {**self.keys, **keys}}})

    def deploy(self, *options, status=0, **keys):
        return rackrail_json("deploy", *self.options(**keys), *options, status=status)

    def status(self, status=0):
        return rackrail_json("status", *self.options(), status=status)["services"]["work"]

    def __getattr__(self, verb):
        """Any other verb, such as work.submit(...) and work.jobs_cancel(...)."""
        return functools.partial(rackrail, *verb.split("_"), *self.options())

    def get(self, path):
        url, key = f"http://{self.lab.addresses['node1']}:8100{path}", self.lab.key("work")
        request = urllib.request.Request(url, headers={"Authorization": f"Bearer {key}"})
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=300) as reply:
                return reply.read()
        except urllib.error.HTTPError as refusal:
            return refusal.code

    def replicas(self, app, deployment):
        """Asked of Serve itself, which is quicker than `status`."""
        ask = """
import urllib.request
token = open("/var/lib/rackrail/services/work/ray.token").read().strip()
request = urllib.request.Request("http://127.0.0.1:20011/api/serve/applications/")
request.add_header("Authorization", "Bearer " + token)
print(urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request).read().decode())
"""
        found = json.loads(self.lab.sh("node1", "python3 -", stdin=ask))["applications"][app]
        return [replica["pid"] for replica in found["deployments"][deployment]["replicas"]]
