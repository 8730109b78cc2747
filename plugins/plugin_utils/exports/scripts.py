"""A folder of shell scripts for each node: the network, the engine and the model, each replica, and each door."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from ...module_utils.contracts.door import ROUTER_METRICS_OFFSET, ROUTER_PORTS, Door
from ...module_utils.door import bundle, router
from ...module_utils.firewall import nftables
from ...module_utils.models.intake import S3
from ...module_utils.network import roce
from ...module_utils.network.links import table_of
from ..components.firewall import closed_ports
from ..serving.artifacts import venv_pins
from ..serving.containers import bind_mount, container_options
from ..serving.door import door_of
from ..serving.replica import Replica
from ..settings.cluster import Cluster
from ..settings.engine import Engine
from ..settings.service import Service
from ..topology.nodes import Node
from .engines import download_arguments, home_lines, s3_command, secret_flags, split_environment, start_lines
from .shell import command, exports, required, script, variable, word, write_files

_FOLDER = "/etc/rackrail-export"
_PASSED_TO_THE_HUB = ("HF_TOKEN", "HF_ENDPOINT", "HTTPS_PROXY", "SSL_CERT_FILE")


def scripts(cluster: Cluster, nodes: Mapping[str, Node], services: Mapping[str, Sequence[Replica]]) -> dict[str, str]:
    files, replicas = {}, [replica for group in services.values() for replica in group]
    doors = {name: door_of(group, cluster) for name, group in services.items()}
    members = [address for node in nodes.values() for address in node.addresses]
    for host, node in nodes.items():
        here = [replica for replica in replicas if host in replica.placement.gpus]
        doors_here = {name: door for name, door in doors.items() if host in dict(door["hosts"])}
        if not here:
            continue
        files[f"{host}/1-network.sh"] = _network(node, members, here, [door["port"] for door in doors_here.values()])
        files[f"{host}/2-fetch.sh"] = _fetch(node, here)
        files |= {f"{host}/3-engine-{replica.name}.sh": _engine(replica, node) for replica in here}
        files |= {f"{host}/4-door-{name}.sh": _door(name, door) for name, door in doors_here.items()}
    return files


def _network(node: Node, members: Sequence[str], replicas: Sequence[Replica], doors: Sequence[int]) -> str:
    rails, blocks = [rail for rail in node.rails if not rail.adopted], []
    for number, rail in enumerate(rails):
        name, source, table = rail.interface, str(rail.address.ip), str(table_of(number))
        block = [
            command(["ip", "link", "set", "dev", name, "mtu", str(rail.mtu), "up"]),
            command(["ip", "address", "replace", str(rail.address), "dev", name]),
            command(
                ["sysctl", "-qw", *(f"net/ipv4/conf/{key}={value}" for key, value in roce.sysctls([name]).items())]
            ),
        ]
        if rail.gateway:
            rule = f"from {source} table {table}"
            block += [
                command(["ip", "route", "replace", str(rail.address.network), "dev", name, "table", table]),
                command(["ip", "route", "replace", "default", "via", str(rail.gateway), "dev", name, "table", table]),
                f"ip rule list {rule} | grep -q . || ip rule add {rule} priority {10 * table_of(number)}",
            ]
        blocks.append(block)
    if node.settings.firewall:
        ports = closed_ports(node, [replica.placement.first_port for replica in replicas], doors)
        rules = nftables.rules_text(nftables.rules_of(members, ports["closed"], ports["open"]))
        blocks.append(
            ["# Only the cluster's nodes reach the engines.", "nft --file - <<'RACKRAIL_END'", f"{rules}RACKRAIL_END"]
        )
    return script(f"The rails and the firewall of {node.name}, until it reboots. Run as root.", *blocks)


def _fetch(node: Node, replicas: Sequence[Replica]) -> str:
    blocks, heeded = dict[str, list[str]](), dict.fromkeys([*_PASSED_TO_THE_HUB, *node.settings.hub_env])
    passed = [name for name in heeded if not name.startswith("AWS_")]
    for replica in replicas:
        engine = replica.service.engine
        if engine.image:
            fetch = ["docker", "load", "--input", engine.file] if engine.file else ["docker", "pull", engine.image]
            blocks[engine.name] = [f"docker image inspect {word(engine.image)} >/dev/null 2>&1 || {command(fetch)}"]
            blocks.setdefault("trust", ['set -- ${SSL_CERT_FILE:+"--volume=$SSL_CERT_FILE:$SSL_CERT_FILE:ro"}'])
        else:
            blocks[engine.name] = _venv_lines(replica)
        for path, model in replica.models.items():
            if model.from_hub:
                blocks[path] = [command(["mkdir", "-p", path]), *_download_lines(engine, model, path, passed)]
    purpose = f"The engines and models of {node.name}. On shared storage, let one node finish before the next begins."
    return script(f"{purpose}\nIt heeds {', '.join(heeded)}.", *blocks.values())


def _download_lines(engine: Engine, model: Service, path: str, passed: Sequence[str]) -> list[str]:
    if model.model.startswith(S3):
        return [
            'export AWS_EC2_METADATA_DISABLED="${AWS_EC2_METADATA_DISABLED:-true}"',
            command(s3_command(model, path)),
        ]
    python = [f"{engine.venv}/bin/python"]
    if engine.image:
        python = ["docker", "run", "--rm", "--network=host", bind_mount(path, writable=True), variable("@")]
        python += [*(f"--env={name}" for name in passed), "--entrypoint=python3", engine.image]
    return [command([*python, *download_arguments(model, path)])]


def _venv_lines(replica: Replica) -> list[str]:
    engine = replica.service.engine
    if not engine.version:
        return [command(["test", "-x", f"{engine.venv}/bin/vllm"])]
    pins = (f"{name}=={version}" for name, version in venv_pins(replica.service, []).items())
    return [
        f"test -x {word(f'{engine.venv}/bin/pip')} || {command([engine.python, '-m', 'venv', engine.name])}",
        command([f"{engine.venv}/bin/pip", "install", *pins]),
    ]


def _engine(replica: Replica, node: Node) -> str:
    engine, (env, secrets) = replica.service.engine, split_environment(replica, node.name)
    secrets += secret_flags(replica, node.name)
    if engine.image:
        models = [node.facts["models"][path] for path in replica.models] if node.facts else []
        sources = {target: source for model in models for target, source in model["linked_folders"].items()}
        sources |= {path: path for path in replica.mounted_paths}
        run = [
            *("docker", "run", f"--name=rackrail-{replica.name}"),
            *container_options(node, privileged=engine.privileged),
            *(bind_mount(target, source=source) for target, source in sources.items()),
            bind_mount(replica.home, writable=True),
            *(f"--env={name}" for name in ("IN_CONTAINER=1", *secrets)),
            *("--entrypoint=sh", engine.image),
        ]
        enter = [
            'if [ -z "${IN_CONTAINER:-}" ]; then',
            f"  {command(['mkdir', '-p', replica.home])}",
            "  # This script again, inside the container.",
            f'  exec {command(run, "  ")} -c "$(cat "$0")"',
            "fi",
        ]
    else:
        enter = [f'export PATH={word(f"{engine.venv}/bin")}:"$PATH"', "ulimit -l unlimited 2>/dev/null || true"]
    serve = replica.argv(node.name)
    purpose = f"{replica.name} on {node.name}, in the foreground. Start and stop it on all of these together:"
    blocks = (required(secrets), enter, exports(env), home_lines(replica, env), start_lines(replica, node.name, serve))
    return script(f"{purpose}\n{', '.join(replica.placement.hosts)}", *blocks)


def pem_file(name: str) -> str:
    return f"{_FOLDER}/{name}.pem"


def _door(name: str, planned: Door) -> str:
    # With no supervisors, HAProxy asks the engines themselves.
    door: Door = {**planned, "supervised": False}
    key, digests, config = (f"{_FOLDER}/{name}.{end}" for end in ("key", "digests", "cfg"))
    pem = pem_file(name)
    blocks = [["umask 077", f"mkdir -p {_FOLDER}"]]
    if door["keyed"]:
        blocks.append(
            [
                "# One key on each line. HAProxy is given their hashes.",
                f"[ -s {key} ] || od -An -w24 -N24 -tx1 /dev/urandom | tr -d ' ' >{key}",
                f"grep . {key} | while read -r key; do printf %s \"$key\" | sha256sum | cut -d' ' -f1; done >{digests}",
                f"echo 'The key is in {key}.'",
            ]
        )
    if door["tls"]:
        blocks.append([f"[ -s {pem} ] || {{ echo 'Put the certificate and its key in {pem}.' >&2; exit 2; }}"])
    blocks.append(write_files(bundle.files(name, door, Path(_FOLDER))))
    blocks.append([f"python3 -IB {bundle.relay_folder(name, Path(_FOLDER))} &"])
    if door["router"]:
        blocks.append([f"# pip install vllm-router=={router.VERSION}", f"{command(_router(name, door))} &"])
    purpose = f"The front door of {name}, on port {door['port']}, in the foreground."
    purpose += "\nIt needs HAProxy 2.4 and Python 3.9, or later ones."
    return script(purpose, *blocks, [f"exec haproxy -W -f {config}"])


def _router(name: str, door: Door) -> list[str]:
    settings = router.router_settings(name, door, "vllm-router")
    workers = [word for pool, urls in settings["pools"].items() for worker in urls for word in (f"--{pool}", worker)]
    ports = ["--port", str(ROUTER_PORTS[0]), "--prometheus-port", str(ROUTER_PORTS[0] + ROUTER_METRICS_OFFSET)]
    return [*settings["argv"], *ports, *workers]
