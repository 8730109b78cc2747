"""The options of `docker run` that a node's hardware calls for."""

import csv
import io

from ...module_utils.hardware.gpus import Hardware
from ..topology.nodes import Node


def container_options(node: Node, *, privileged: bool) -> list[str]:
    hardware = node.facts["hardware"] if node.facts else None
    return options_for(node.gpu_vendor, hardware, privileged=privileged, has_rails=bool(node.rails))


def options_for(
    vendor: str | None, hardware: Hardware | None, *, privileged: bool, has_rails: bool = False
) -> list[str]:
    """With no facts, assume that a node with rails has RDMA, and give its groups by name."""
    # The launcher passes the output on to the journal, which is bounded; Docker's own log is not.
    options = ["--rm", "--init", "--pull=never", "--log-driver=none", "--user=0:0", "--network=host", "--ipc=host"]
    if vendor == "amd":
        options += [
            "--device=/dev/kfd",
            "--device=/dev/dri",
            "--cap-add=SYS_PTRACE",
            "--security-opt=seccomp=unconfined",
        ]
        # By number: the image's own render group, if it has one, has another id.
        groups = [gid for __, gid in sorted(hardware["group_ids"].items())] if hardware else ["render", "video"]
        options += [f"--group-add={group}" for group in groups]
    if vendor == "nvidia":
        options.append("--gpus=all")
    if vendor != "cpu":
        # Docker 29 lowered the default to 1024, which a few thousand requests at once exceed.
        options.append("--ulimit=nofile=1048576")
    if hardware["has_rdma"] if hardware else has_rails and vendor != "cpu":
        options += ["--device=/dev/infiniband", "--cap-add=IPC_LOCK", "--ulimit=memlock=-1"]
    return options + (["--privileged"] if privileged else [])


def bind_mount(path: str, *, source: str | None = None, writable: bool = False) -> str:
    """Docker reads the option as CSV, so a path may hold commas and quotes."""
    line = io.StringIO()
    fields = ["type=bind", f"source={source or path}", f"target={path}", *([] if writable else ["readonly"])]
    csv.writer(line, lineterminator="").writerow(fields)
    return f"--mount={line.getvalue()}"
