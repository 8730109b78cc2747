"""Repositories, mirrors, the proxy, and the files that other people write in too."""

import pytest
from clusters import refused
from hypothesis import given
from hypothesis import strategies as st
from machines import host_state, server

from ansible_collections.rackrail.vllm.plugins.module_utils.base import marked_block
from ansible_collections.rackrail.vllm.plugins.module_utils.base.system import NodeError
from ansible_collections.rackrail.vllm.plugins.module_utils.network import rails
from ansible_collections.rackrail.vllm.plugins.module_utils.software import docker_daemon, nic_firmware
from ansible_collections.rackrail.vllm.plugins.module_utils.software.repositories import lists_url
from ansible_collections.rackrail.vllm.plugins.module_utils.software.resolve import choose, lacking, package
from ansible_collections.rackrail.vllm.plugins.module_utils.supervision.process import nvidia_devices
from ansible_collections.rackrail.vllm.plugins.plugin_utils.metal.work import mirrored

PROXY = "http://ops:hunter2@proxy.example.com:3128"


def test_the_longest_start_of_whole_folders_moves_an_address():
    mirrors = {"https://a.example/": "http://m/a", "https://a.example/el/9.8": "http://m/a/el/9.6/"}
    assert mirrored("https://a.example/el/9.8/main", mirrors) == "http://m/a/el/9.6/main"
    assert mirrored("https://a.example/el/9.80", mirrors) == "http://m/a/el/9.80"
    assert mirrored("https://a.example.org/key", mirrors) == "https://a.example.org/key"
    assert mirrored("https://b.example/key", {"https://": "http://m"}) == "http://m/b.example/key"


@pytest.mark.parametrize("settings", [{"mirrors": {"https://a": "https://u:hunter2@m"}}, {"proxy": PROXY + "\nx"}])
def test_a_refusal_shows_no_password(settings):
    assert "hunter2" not in refused(server, host_state(), **settings)


def test_a_repository_that_is_already_listed_is_recognised():
    url = "https://nvidia.github.io/libnvidia-container/stable/deb/amd64"
    line = "deb [signed-by=/k.gpg] https://nvidia.github.io/libnvidia-container/stable/deb/$(ARCH) /"
    assert lists_url(line, url)
    assert lists_url(f"URIs: {url}/", url)
    assert not lists_url(f"#{line}\nURIs: {url}-old", url)


def test_the_exact_version_is_chosen_under_whichever_name_has_it():
    offers = {"fm": ["580.65.06-1"], "fm-575": ["575.64.03-1", "575.57.080-1", "575.57.08-1"]}
    wanted = [package("fm", "fm-575", version="575.57.08"), package("gcc"), package("extra", optional=True)]
    assert choose(wanted, offers, "apt") == ["fm-575=575.57.08-1", "gcc"]
    assert lacking(wanted, {"fm-575": ["575.57.08-1"], "gcc": ["12"]}) == []
    with pytest.raises(NodeError, match=r"No repository offers fm 570\.1\. They have 580\.65\.06-1"):
        choose([package("fm", version="570.1")], offers, "dnf")


def test_daemon_json_keeps_other_peoples_entries():
    theirs = {"data-root": "/nvme", "exec-opts": ["isolation=default"], "runtimes": {"kata": {"path": "kata"}}}
    merged = docker_daemon.for_nvidia(theirs, ["runc"])
    assert (merged["data-root"], list(merged["runtimes"])) == ("/nvme", ["kata", "nvidia"])
    assert merged["exec-opts"] == ["isolation=default", "native.cgroupdriver=cgroupfs"]
    chosen = {"exec-opts": ["native.cgroupdriver=systemd"]}
    assert docker_daemon.for_nvidia(chosen, ["runc", "nvidia"]) == chosen
    assert docker_daemon.for_nvidia({}, [], "dockerd --exec-opt a=b --add-runtime=kata=kata") == {}


def test_an_nvidia_engine_names_its_devices(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    (tmp_path / "nvidia-caps").mkdir()
    for name in ("nvidia0", "nvidiactl", "nvidia-uvm"):
        (tmp_path / name).touch()
    assert nvidia_devices(tmp_path) == [f"--device={tmp_path}/nvidia{end}" for end in ("0", "ctl", "-uvm")]


@given(st.lists(st.text("ab#=[] \r", max_size=8).map("{}\n".format)).map("".join))
def test_a_block_comes_and_goes_and_leaves_the_rest(text):
    ours = marked_block.with_block("dnf.conf", text, ["proxy=x"], r"^\[")
    assert marked_block.block_in(ours) == ["proxy=x"]
    assert marked_block.with_block("dnf.conf", ours, ["proxy=x"]) == ours
    assert marked_block.with_block("dnf.conf", ours, []) == text


@pytest.mark.parametrize("after", ["", "# BEGIN rackrail\nproxy=x\n# END rackrail\n"])
def test_a_block_that_has_lost_its_end_takes_no_line_of_the_users_along(after):
    with pytest.raises(NodeError, match=r"dnf\.conf has the line '# BEGIN rackrail' but no"):
        marked_block.with_block("dnf.conf", f"# BEGIN rackrail\nproxy=x\ngpgcheck=1\n{after}", ["proxy=y"])


def test_network_managers_files_give_the_rails_back_in_order():
    names = [f"ens{number}" for number in range(12, 0, -1)]
    files = rails.files_for("NetworkManager", [{"interface": n, "address": "10.0.0.2/24", "mtu": 4200} for n in names])
    assert rails.interfaces_in({"manager": "NetworkManager", "files": dict(sorted(files.items()))}) == names


def test_real_flint_output(samples):
    assert nic_firmware.parse_query((samples / "tools/flint-query.cx7.txt").read_text()) == (
        "28.43.1014",
        "MT_0000001244",
    )
    pending = nic_firmware.parse_query((samples / "tools/mstflint-query.reset-pending.txt").read_text())
    image = {"psid": "MT_0000000228", "version": "20.35.1012", "downgrade": False}
    assert not nic_firmware.needs_burning("card", pending, image)
    with pytest.raises(NodeError, match=r"newer than 20\.34\.1002"):
        nic_firmware.needs_burning("card", pending, image | {"version": "20.34.1002"})
