"""A diagnosis of the whole cluster: every node's logs, and the fabric's packet tests if they point at the network."""

import dataclasses
import json
import math
import os
import tarfile
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ansible_collections.rackrail.vllm.plugins.plugin_utils.diagnosis import findings
from ansible_collections.rackrail.vllm.plugins.plugin_utils.diagnosis.findings import Diagnosis
from ansible_collections.rackrail.vllm.plugins.plugin_utils.diagnosis.replicas import diagnose_replicas
from ansible_collections.rackrail.vllm.plugins.plugin_utils.diagnosis.scanning import Scan, scan
from rackrail.doctor.nodes import examine
from rackrail.errors import ClusterError, InputError
from rackrail.results import FabricReport
from rackrail.ssh.logins import Access


def diagnose_cluster(
    access: Access, test_fabric: Callable[[], FabricReport], since: str, bundle: Path | None
) -> Diagnosis:
    if bundle and (bundle.exists() or not os.access(bundle.absolute().parent, os.W_OK)):
        raise InputError(f"{bundle} exists, or cannot be written. Name a new file in a folder that exists.")
    # The last errors of a parked service are past, though no good start has followed them.
    services = set(access.services) - set(access.parked)
    with tempfile.TemporaryDirectory(prefix="rackrail-") as scratch, ThreadPoolExecutor(32) as pool:
        folders = {host: Path(scratch, host.replace("/", "_")) for host in access.logins if bundle}
        for folder in folders.values():
            folder.mkdir()
        examined = pool.map(
            lambda login: examine(login, services, since, folders.get(login.name)), access.logins.values()
        )
        nodes = dict(zip(access.logins, examined, strict=True))
        faults = {host: node.fault for host, node in nodes.items() if node.fault}
        if any("Failed to parse timestamp" in fault for fault in faults.values()):
            raise InputError(f"{since!r} is not a time. Write it as journalctl does: -2h, or '2026-03-03 09:00'.")
        scans: dict[str, dict[str, Scan]] = {}
        for host, node in nodes.items():
            for replica, found in node.scans.items():
                scans.setdefault(replica, {})[host] = found
        result = diagnose_replicas(scans)
        if faults:
            result["findings"][:0] = [findings.unreachable(host, fault) for host, fault in faults.items()]
        elif findings.suspects_the_network(result):
            try:
                result["findings"][:0] = findings.of_fabric(test_fabric()["findings"])
            except (ClusterError, InputError) as error:
                result["unexplained"]["the fabric's tests"] = str(error)
        if bundle:
            Path(scratch, "diagnosis.json").write_text(json.dumps({"format": 1, **result}, indent=2))
            with tarfile.open(bundle, "x:gz") as archive:
                archive.add(scratch, "rackrail-doctor")
    return result


def diagnose_failure(
    error: ClusterError, began: float, access: Access, test_fabric: Callable[[], FabricReport]
) -> Diagnosis:
    """Diagnose a failed run from its message, and from the logs since `began`, a time.monotonic()."""
    # A second refused login could lock the account.
    reached = {host: login for host, login in access.logins.items() if host not in error.unreachable}
    # A relative time is right even on a node whose clock is wrong.
    since = f"-{math.ceil(time.monotonic() - began)}s"
    result = diagnose_cluster(dataclasses.replace(access, logins=reached), test_fabric, since, None)
    seen = {finding["cause"] for finding in result["findings"]}
    in_message = findings.diagnose({"the deployment": scan([str(error)])})["findings"]
    result["findings"] += [finding for finding in in_message if finding["cause"] not in seen]
    return result
