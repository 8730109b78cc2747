"""`rackrail logs` and `rackrail tunnel` on the lab, while `smol` runs on both nodes."""

import contextlib
import json
import shlex
import signal
import subprocess
import threading
from pathlib import Path

import openai
import pytest
from nodes import NODES
from running import BIN, eventually

# The brackets keep the pattern from matching the shell that runs pgrep.
_FOLLOWERS = "pgrep -f '[j]ournalctl .*--follow' || true"
# It lingers, because journald may not learn the unit of a process that has gone.
_NEW_REPLICA = """
unit=rackrail-engine@smol.r99.service
printf '[Service]\\nType=oneshot\\nExecStart=/bin/sh -c "echo newcomer; sleep 1"\\n' >/run/systemd/system/$unit
trap 'rm /run/systemd/system/$unit' EXIT
systemctl start $unit
"""


@contextlib.contextmanager
def _until_ctrl_c(*argv):
    with subprocess.Popen([BIN / "rackrail", *argv], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as cli:
        deadline = threading.Timer(180, cli.kill)
        deadline.start()
        try:
            yield cli.stdout
            cli.send_signal(signal.SIGINT)
            complaints = cli.communicate()[1]
            assert cli.returncode == 0, complaints
            assert "Traceback" not in complaints
        finally:
            deadline.cancel()
            cli.kill()


def check_logs(lab):
    lines = list(map(json.loads, lab.rackrail("logs", "smol", "--lines", 20000, "--json").stdout.splitlines()))
    assert {line["host"] for line in lines if line["replica"] == "smol" and line["part"] == "engine"} == set(NODES)
    assert {line["service"] for line in lines} == {"smol"}
    assert any("Application startup complete" in line["text"] for line in lines)
    assert [line["time"] for line in lines] == sorted(line["time"] for line in lines)
    assert not [line for line in lines if "\x1b" in line["text"] or lab.key("smol") in line["text"]]
    assert "There is no service 'smo'" in lab.rackrail("logs", "smo", status=2).stderr

    with _until_ctrl_c("logs", "-i", lab.inventory, "smol", "--follow", "--lines", "0") as output:
        eventually(lambda: all(lab.sh(node, _FOLLOWERS) for node in NODES), 90)
        lab.sh("node2", _NEW_REPLICA)
        assert any(line.startswith("node2 smol.r99 ") and line.endswith("| newcomer\n") for line in output)
    eventually(lambda: not any(lab.sh(node, _FOLLOWERS) for node in NODES))


def check_tunnel(lab):
    with _until_ctrl_c("tunnel", "-i", lab.inventory, "smol", "--port", "0") as output:
        _ask(output.readline().strip(), lab.key("smol"))

    # ssh passes only -F on to a jump host, so the bastion's key and known_hosts must be in a file.
    login = lab.variables
    known_hosts = next(word for word in shlex.split(login["ansible_ssh_common_args"]) if "KnownHostsFile" in word)
    config = Path(login["ansible_ssh_private_key_file"]).with_name("bastion_config")
    config.write_text(f"IdentityFile {login['ansible_ssh_private_key_file']}\nIdentitiesOnly yes\n{known_hosts}\n")
    jump = f"-J {login['ansible_user']}@{lab.addresses['node2']}"
    # ssh refuses to reach a host through itself.
    through_node2 = f"-F {shlex.quote(str(config))} {{{{ '{jump}' if inventory_hostname == 'node1' else '' }}}}"
    options = lab.options({"ansible_ssh_common_args": through_node2, "ansible_ssh_args": "-o ControlPath=none"})
    with _until_ctrl_c("tunnel", *options, "smol", "--json") as output:
        info = json.loads(output.readline())
        assert info.get("host") == "node1", info
        _ask(info["url"], lab.key("smol"))
        assert lab.sh("node2", f"ss -Htn state established dst {lab.addresses['node1']}:22")
    assert "does not run on Ray" in lab.rackrail("tunnel", "smol", "--dashboard", status=2).stderr


def _ask(url, key):
    assert url.startswith("http://127.0.0.1:")
    question = {"model": "smol", "messages": [{"role": "user", "content": "What is the capital of France?"}]}
    with openai.OpenAI(base_url=url, api_key=key, max_retries=0) as client:
        chunks = list(client.chat.completions.create(**question, max_tokens=16, temperature=0, stream=True))
        assert "Paris" in "".join(chunk.choices[0].delta.content or "" for chunk in chunks)
        with pytest.raises(openai.AuthenticationError):
            client.with_options(api_key="wrong").chat.completions.create(**question)
