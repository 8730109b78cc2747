"""The doctor, against an SSH server on loopback."""

from ansible_collections.rackrail.vllm.plugins.module_utils.base import paths
from rackrail.doctor import nodes
from rackrail.doctor.examination import diagnose_cluster
from rackrail.ssh.logins import Access

JOURNALCTL = """#!/bin/sh
case "$*" in
*--field*) printf 'rackrail-engine@%s.service\\n' llm embed ;;
*@embed.service*) echo 'torch.OutOfMemoryError: HIP out of memory' ;;
*) echo 'Application startup complete' ;;
esac
"""


def test_the_error_of_a_service_ends_when_it_is_gone(node, tmp_path, monkeypatch):
    def sources(inventory=("llm", "embed"), parked=()):
        access = Access({node.name: node.login()}, list(inventory), parked=list(parked))
        diagnosis = diagnose_cluster(access, dict, "-24h", None)
        return [finding["source"] for finding in diagnosis["findings"]]

    (node.folder / "bin/journalctl").write_text(JOURNALCTL)
    services = tmp_path / "services"
    monkeypatch.setattr(nodes, "_REPLICAS", nodes._REPLICAS.replace(str(paths.SERVICES), str(services)))
    for name in ("llm", "embed"):
        (services / name).mkdir(parents=True)
    assert sources() == ["node1 embed"]
    for status, expected in ((0, ["node1 embed"]), (3, [])):
        (node.folder / "bin/systemctl").write_text(f"#!/bin/sh\nexit {status}\n")
        (node.folder / "bin/systemctl").chmod(0o755)
        assert sources(["llm"]) == sources(parked=["embed"]) == expected
    (services / "embed").rmdir()
    assert sources() == []
