"""The run lock through real Ansible and SSH, on more nodes than one.

The collection is a copy whose paths are relative, so that each node keeps its files in its own folder.
"""

import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from running import BIN, ROOT, eventually
from ssh_nodes import Node

PLAY = """\
- hosts: gpu_nodes
  become: true
  gather_facts: false
  tasks:
    - ansible.builtin.import_role: {name: rackrail.vllm.plan, tasks_from: lock}
    - ansible.builtin.wait_for: {path: "{{ playbook_dir }}/end"}
      delegate_to: localhost
      run_once: true
      become: false
"""


@pytest.fixture
def site(tmp_path):
    collection, nodes, runs = tmp_path / "ansible_collections/rackrail/vllm", [], []
    for part in ("plugins", "roles"):
        shutil.copytree(ROOT / part, collection / part)
    paths, lock = (collection / "plugins/module_utils/base" / name for name in ("paths.py", "run_lock.py"))
    paths.write_text(paths.read_text().replace('Path("/', 'Path("'))
    lock.write_text(
        re.sub(r"(?m)^RENEW_SECONDS = .*", "RENEW_SECONDS = 3", lock.read_text().replace('"/var/', '"var/'))
    )
    (tmp_path / "play.yml").write_text(PLAY)

    def start(count):
        nodes.extend(Node(f"node{number:02}", tmp_path) for number in range(len(nodes), count))
        hosts = {node.name: node.variables(ansible_become_password=f"of {node.name}") for node in nodes}
        for node in nodes:
            node.env["SUDO_PASSWORD"] = f"of {node.name}"
        (tmp_path / "hosts.json").write_text(json.dumps({"gpu_nodes": {"hosts": hosts}}))
        env = {**os.environ, "ANSIBLE_COLLECTIONS_PATH": str(tmp_path), "ANSIBLE_PIPELINING": "true"}
        argv = [BIN / "ansible-playbook", "-i", "hosts.json", "play.yml"]
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        runs.append(subprocess.Popen(argv, cwd=tmp_path, env=env, text=True, start_new_session=True, **pipes))
        return runs[-1], nodes

    yield start
    (tmp_path / "end").touch()
    for run in runs:
        run.communicate()
    for node in nodes:
        node.stop()


def locked(nodes):
    return [node for node in nodes if any(node.folder.glob("run/rackrail/runs/*.json"))]


def renewers(run, folder):
    """Copies of the run's process that have left it and lead a session of their own."""
    found, command = [], Path(f"/proc/{run.pid}/cmdline").read_bytes()
    for process in Path("/proc").glob("[0-9]*"):
        try:
            parent, __, session = (process / "stat").read_text().rpartition(")")[2].split()[1:4]
            is_copy = (process / "cmdline").read_bytes() == command and (process / "cwd").resolve() == folder
        except OSError:
            continue
        if is_copy and session == process.name and run.pid not in (int(parent), int(process.name)):
            found.append(process.name)
    return found


def test_one_process_renews_the_lock_on_every_node_and_lets_go_at_the_end(site, tmp_path):
    run, nodes = site(18)
    assert any(line.startswith("TASK [ansible.builtin.wait_for]") for line in run.stdout)
    for node in nodes:
        (node.folder / "run").rename(node.folder / "before")
    eventually(lambda: locked(nodes) == nodes, 60)
    assert len(renewers(run, tmp_path)) == 1
    (tmp_path / "end").touch()
    assert run.wait() == 0
    eventually(lambda: not locked(nodes) and not any(tmp_path.glob("node*/var/**/*.json")))


def test_it_comes_back_after_a_reboot_keeps_a_second_run_out_and_goes_with_a_kill(site):
    run, nodes = site(2)
    assert any(line.startswith("TASK [ansible.builtin.wait_for]") for line in run.stdout)
    nodes[1].stop()
    (nodes[1].folder / "run").rename(nodes[1].folder / "before")
    second, __ = site(2)
    assert f"Another run holds the lock on the nodes: process {run.pid}" in second.stdout.read()
    nodes[1].start()
    eventually(lambda: locked(nodes) == nodes)
    os.killpg(run.pid, signal.SIGKILL)
    eventually(lambda: not locked(nodes))
