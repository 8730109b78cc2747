"""Fresh GPU servers, on made-up hardware and stand-in vendors: node1 by apt, and node2 by dnf. A lab of their own."""

import re

import pytest
import yaml
from labs import RUINED
from nodes import NODES, changes_in, molecule
from running import ROOT, rackrail_json, run

pytestmark = pytest.mark.slow

SITE = yaml.safe_load((ROOT / "molecule/metal/vars/site.yml").read_text())
WAY_OUT = {name: SITE[name] for name in ("rackrail_proxy", "rackrail_mirrors", "rackrail_gpu_model")}
DRIVERS = (("mi300x", "amdgpu"), ("mi300x", "rocm"), ("mi300x", "doca"), ("h100", "nvidia"))
SNAPSHOT = """
find /etc /opt /usr/src /usr/lib/modules /var/lib/dpkg/status /var/lib/rackrail -type f -not -name '*.pyc' \
    -printf '%p %T@\\n' 2>&1 | sort
ls /sys/module; cat /proc/sys/kernel/random/boot_id /proc/sys/kernel/numa_balancing
"""
# The conditions of the lab.
BARE = "servers with no drivers"
PROXIED = "servers with no drivers, but with the proxy's settings"
INSTALLED = "servers that the scenario has set up"
BROKEN_DRIVER = "the same, with a driver that does not build"


@pytest.fixture
def lab(labs):
    """Each test names a fixture that starts it, or finds it fit."""
    return labs.lab


def start_servers(labs):
    labs.replace()
    molecule("destroy", "metal")
    molecule("prepare", "metal")


def install_servers(labs):
    labs.lend(BARE, PROXIED, leaves=RUINED, build=lambda: start_servers(labs))
    molecule("converge", "metal")


@pytest.fixture
def bare_servers(labs):
    labs.lend(BARE, leaves=BARE, build=lambda: start_servers(labs))


@pytest.fixture
def servers_without_drivers(labs):
    labs.lend(BARE, PROXIED, leaves=PROXIED, build=lambda: start_servers(labs))


@pytest.fixture
def installed_servers(labs):
    labs.lend(INSTALLED, leaves=INSTALLED, build=lambda: install_servers(labs))


@pytest.fixture
def servers_to_ruin(labs):
    """Servers with the scenario's rails, whatever their driver."""
    labs.lend(INSTALLED, BROKEN_DRIVER, leaves=RUINED, build=lambda: install_servers(labs))


@pytest.fixture
def play(lab, tmp_path):
    def run_tasks(tasks, *options, status=0, hosts="gpu_nodes", **variables):
        playbook = [{"hosts": hosts, "become": True, "gather_facts": False, "tasks": tasks}]
        (tmp_path / "play.yml").write_text(yaml.safe_dump(playbook))
        settings = lab.options(WAY_OUT | variables)
        return run("ansible-playbook", tmp_path / "play.yml", *settings, *options, status=status).stdout

    return run_tasks


def role(name, **variables):
    return {"include_role": {"name": f"rackrail.vllm.{name}"}, "vars": variables}


def plug(kind):
    return {"command": f"/opt/standins/server.py plug {kind}", "changed_when": False, "check_mode": False}


def refusals(lab, play, tasks, **variables):
    """Each task's message on each node, with one run for them all."""
    note = "{{ ansible_failed_result.results | default(ansible_failed_result.msg) | string | split | join(' ') }}"
    rescue = [{"lineinfile": {"path": "/tmp/refusals", "line": note, "create": True}}]
    play([{"block": [task], "rescue": rescue} for task in tasks], **variables)
    return [lab.sh(node, "cat /tmp/refusals; rm /tmp/refusals").splitlines() for node in NODES]


@pytest.mark.usefixtures("bare_servers")
def test_check_mode_says_what_a_fresh_server_needs_and_changes_nothing(lab, play):
    before = [lab.sh(node, SNAPSHOT) for node in NODES]
    output = lab.site("--check", "--diff", **SITE)
    output += play([plug("h100"), role("nvidia"), plug("mi300x")], "--check")
    assert [lab.sh(node, SNAPSHOT) for node in NODES] == before
    for text in (
        "amdgpu-dkms 6.14.14, linux-headers-6.1.0-37-amd64",
        "amdgpu-dkms 6.14.14, dkms, kernel-devel 5.14.0-570.el9",
        "Would install amd-smi-lib, rocm-hip-sdk 7.0.2",
        "doca-ofed 2.9.3",
        "nvidia-open-580 580.196.07",
        "+URIs: http://mirror.example/repo.radeon.com/amdgpu/30.10.2/ubuntu",
        "+28.47.1026",
        "+address1=192.168.80.3/24",
        "Reboot node1, node2",
    ):
        assert text in " ".join(output.split())
    assert "hunter2" not in output


@pytest.mark.usefixtures("servers_without_drivers")
def test_each_driver_role_refuses_a_wrong_signature(lab, play):
    tasks = [role("proxy"), *(task for kind, name in DRIVERS for task in (plug(kind), role(name))), plug("mi300x")]
    forged = {"rackrail_mirrors": {"https://": "http://forged.example"}, "rackrail_doca_version": "2.9.3"}
    by_apt, by_dnf = refusals(lab, play, tasks, **forged)
    for messages in (by_apt, by_dnf):
        assert ["A mirror must serve the key that signs" in message for message in messages] == [True] * 4, messages
    assert lab.sh("node1", "apt-get -qq update 2>&1; ls /etc/apt/sources.list.d") == ""
    for node in NODES:
        assert lab.sh(node, "dkms status; ls /opt; ls /usr/src").split() == ["standins"]


@pytest.mark.usefixtures("servers_without_drivers")
def test_site_takes_fresh_servers_through_a_reboot_and_a_second_run_changes_nothing(lab, labs):
    labs.condition = INSTALLED
    boots = [lab.sh(node, "cat /proc/sys/kernel/random/boot_id") for node in NODES]
    for action in ("converge", "idempotence", "verify"):
        assert "hunter2" not in molecule(action, "metal")
    assert {lab.sh(node, "cat /proc/sys/kernel/random/boot_id") for node in NODES}.isdisjoint(boots)
    for node in NODES:
        assert lab.sh(node, "setpci -s 12:00.0 ECAP_ACS+6.w; cat /proc/sys/kernel/numa_balancing") == "0000\n0\n"
        # The brackets keep the password out of the journal, into which sudo writes this command.
        assert lab.sh(node, "find /etc -type f -perm -o=r -exec grep -l 'hunter[2]' {} + || true") == ""
        assert "hunter2" not in lab.sh(node, "journalctl --all")
    assert "mlnx" in lab.sh("node1", "dpkg-query --show 'librdmacm1*'")
    assert lab.sh("node2", "rpm --query --queryformat='%{EVR} ' openssl-libs openssh-server gcc-c++").split() == [
        "1:3.2.2-6.el9",
        "8.7p1-45.el9",
        "11.5.0-5.el9",
    ]


@pytest.mark.usefixtures("installed_servers")
def test_rocm_is_replaced_whole_beside_the_repository_of_an_images_newer_one(lab, play):
    versions = "dpkg-query --show --showformat='${Version} ' rocm-hip-sdk rocm-core hip-dev amd-smi-lib rocprofiler-sdk"
    play([role("rocm", rocm_version="7.2.4")], hosts="node1")
    lab.sh(
        "node1",
        "cd /etc/apt; mv sources.list.d/rackrail-rocm.sources sources.list.d/image.sources; rm preferences.d/*rocm",
    )
    assert re.findall(r"-(\d+)", lab.sh("node1", versions)) == ["93"] * 5
    assert [changes_in(play([role("rocm", rocm_version="7.0.2")], hosts="node1")) != [0] for __ in "12"] == [
        True,
        False,
    ]
    assert re.findall(r"-(\d+)", lab.sh("node1", versions)) == ["56"] * 5


@pytest.mark.usefixtures("installed_servers")
def test_nvidias_peer_memory_is_built_again_where_it_does_not_use_docas_driver(lab, play):
    modinfo = "modinfo --set-version=6.1.0-37-amd64 nvidia_peermem"
    stub = f"sed -i s/depends=ib_core/depends=nothing/ $({modinfo} --filename)"
    lab.sh("node1", f"{stub}; rm -rf /run/standin/module/nvidia_peermem")
    tasks = [plug("h100"), role("nvidia"), plug("mi300x")]
    assert [changes_in(play(tasks, hosts="node1")) for __ in "12"] == [[1], [0]]
    assert lab.sh("node1", f"{modinfo} --field=depends; ls /sys/module/nvidia_peermem") == "ib_core\nversion\n"


@pytest.mark.usefixtures("installed_servers")
def test_a_third_partys_stale_key_stops_no_install(lab, play):
    line = (
        "deb [signed-by=/var/lib/standin/sites/stranger.asc] http://mirror.example/repo.radeon.com/amdgpu/6.4.3/ubuntu"
    )
    lab.sh("node1", f"echo '{line} jammy main' >/etc/apt/sources.list.d/stale.list; dpkg --purge mstflint")
    try:
        play([role("packages", packages_wanted=["mstflint"])], hosts="node1")
    finally:
        lab.sh("node1", "rm /etc/apt/sources.list.d/stale.list")
    assert lab.sh("node1", "command -v mstflint")


@pytest.mark.usefixtures("installed_servers")
def test_a_bundle_of_real_nodes_names_nobody_and_can_be_planned_from(lab, tmp_path):
    rackrail_json("check", *lab.options(SITE), "--bundle", tmp_path / "nodes.json")
    assert not re.search(r"node\d|hunter2|\bops\b|3128", (tmp_path / "nodes.json").read_text())
    plan = rackrail_json("plan", *lab.options(SITE), "--bundle", tmp_path / "nodes.json")
    assert [(host["gpu_model"], host["gpu_count"]) for host in plan["hosts"].values()] == [("MI300X", 8)] * 2


@pytest.mark.usefixtures("installed_servers")
def test_check_names_the_node_whose_link_has_dropped(lab):
    lab.sh("node2", "echo 8 >/sys/bus/pci/devices/0000:15:00.0/current_link_width")
    try:
        report = rackrail_json("check", *lab.options(SITE), status=1)
        gate = lab.refusal(1, **SITE)
    finally:
        lab.sh("node2", "echo 16 >/sys/bus/pci/devices/0000:15:00.0/current_link_width")
    assert "0000:15:00.0" in str(report)
    assert re.search(r"node2.*0000:15:00.0", gate, re.DOTALL)
    assert "node1" not in gate


@pytest.mark.usefixtures("installed_servers")
def test_pip_goes_through_the_proxy_and_the_proxy_can_be_taken_away(lab, play):
    wheel = {"path": "/opt/my $venv", "requirements": ["tiny @ http://mirror.example/tiny-1-py3-none-any.whl"]}
    assert changes_in(play([{"rackrail.vllm.venv": wheel}], hosts="node1")) == [1]
    play([role("proxy"), role("docker")], rackrail_proxy=None)
    for node in NODES:
        assert "127.0.0.1:3128" not in lab.sh(
            node, "docker info; grep -rs 3128 /etc/apt /etc/dnf /etc/rackrail || true"
        )
    play([role("proxy")])


@pytest.mark.usefixtures("installed_servers")
def test_firmware_is_refused_before_any_card_is_touched(lab, play):
    image = SITE["rackrail_nic_firmware"][0] | {"version": "28.48.1000"}
    other = "http://mirror.example/other-fw.bin.zip"
    checksum = lab.sh("node1", "sha256sum /var/lib/standin/sites/other-fw.bin.zip").split()[0]
    images = (
        image | {"sha256": "0" * 64},
        image | {"source": other, "sha256": checksum},
        image | {"version": "28.1.1"},
    )
    messages, _ = refusals(lab, play, [role("nic_firmware", nic_firmware_images=[candidate]) for candidate in images])
    for message, text in zip(messages, ("has the SHA-256", "for PSID MT_0000001244", "is older than"), strict=True):
        assert text in message
    assert set(lab.sh("node1", "cat /sys/bus/pci/devices/*/flash").split()) == {"28.47.1026"}


@pytest.mark.usefixtures("installed_servers")
def test_an_upgrade_gives_rocky_its_security_updates_alone_and_holds_the_new_kernel(lab):
    def upgrade():
        return rackrail_json("upgrade", "--limit=node2", *lab.options(SITE))["notices"]

    boot = lab.sh("node2", "cat /proc/sys/kernel/random/boot_id")
    lab.sh("node2", "cd /etc/yum.repos.d; sed 's/baseos/updates/; s,/system$,/updates,' rocky.repo >updates.repo")
    try:
        assert upgrade() == ["node2: security updates for kernel-core, openssh-server."]
        assert upgrade() == ["There is nothing to upgrade."]
    finally:
        lab.sh("node2", "rm /etc/yum.repos.d/updates.repo")
    installed = set(lab.sh("node2", "rpm --query --all --queryformat='%{NAME}-%{EVR} '").split())
    assert {"kernel-core-5.14.0-570.58.1.el9", "openssh-server-8.7p1-46.el9", "gcc-c++-11.5.0-5.el9"} <= installed
    assert "kernel-core-0:5.14.0-570.58.1.el9" in lab.sh("node2", "dnf --quiet versionlock list")
    assert lab.sh("node2", "cat /proc/sys/kernel/random/boot_id") != boot


@pytest.mark.usefixtures("installed_servers")
def test_another_driver_is_installed_on_request_and_the_run_stops_for_its_reboot(lab, labs):
    labs.condition = BROKEN_DRIVER
    boots = [lab.sh(node, "cat /proc/sys/kernel/random/boot_id") for node in NODES]
    older = SITE | {"rackrail_amdgpu_version": 6.4, "rackrail_reboot": "false"}
    assert lab.refusal(1, **older) == (
        "node1, node2: a reboot is needed: amdgpu 6.12.12 takes the place of 6.14.14.\n"
        "  Reboot and run again, or set rackrail_reboot: true."
    )
    assert [lab.sh(node, "cat /proc/sys/kernel/random/boot_id") for node in NODES] == boots
    assert {"curl", "amdgpu-dkms"} <= set(lab.sh("node1", "apt-mark showhold").split())
    assert "amdgpu-dkms-1:6.12.12" in lab.sh("node2", "dnf --quiet versionlock list")

    # The newer firmware package has no epoch, so apt takes it for a downgrade. The driver's build is made to fail.
    lab.sh("node1", "echo '#error no such kernel' >/lib/modules/6.1.0-37-amd64/build/include/kernel.h")
    message = lab.refusal(1, **older | {"rackrail_amdgpu_version": "30.10.2"})
    assert re.match(r"node1: .*amdgpu/6.14.14-1 does not build for kernel 6.1.0-37-amd64: .*no such kernel", message)
    assert "30.10.2" in lab.sh("node1", "dpkg-query --show amdgpu-dkms-firmware")


@pytest.mark.usefixtures("servers_to_ruin")
def test_a_rail_that_network_manager_cannot_set_is_put_back(lab, labs, play):
    look = "ip -brief -4 address show eth2; cat /sys/class/net/eth2/mtu /*/NetworkManager/system-connections/rackrail*"
    before = lab.sh("node2", look)
    rail = {"interface": "eth2", "address": "192.168.81.3/24", "mtu": 70000}
    assert "were put back" in play([role("rails", rails_wanted=[rail])], hosts="node2", status=2)
    assert lab.sh("node2", look) == before
    play([role("rails", rails_wanted=[])], hosts="node2")
    assert "192.168.80." not in lab.sh("node2", "ip -4 address")
    play([role("rails", rails_wanted=[rail | {"mtu": 1500}])], hosts="node2")
    labs.condition = BROKEN_DRIVER


@pytest.mark.usefixtures("servers_to_ruin")
def test_uninstall_takes_rails_holds_and_drivers_off_rocky(lab):
    look = (
        "ip -4 address; dnf --quiet versionlock list; rpm -qa; ls /*/NetworkManager/system-connections /etc/yum.repos.d"
    )
    traces = ("192.168.8", "amdgpu-dkms", "rackrail")
    assert [trace in lab.sh("node2", look) for trace in traces] == [True] * 3
    lab.rackrail("uninstall", "--yes", "--drivers", *lab.options(SITE)[2:])
    left = re.findall(f".*(?:{'|'.join(traces)}).*", lab.sh("node2", look))
    # Docker and DKMS stay, and get their updates from these.
    assert left == ["rackrail-docker.repo", "rackrail-epel.repo"]


@pytest.mark.usefixtures("servers_without_drivers")
def test_a_current_doca_is_built_by_dkms_on_rocky(lab, labs, play):
    labs.condition = RUINED
    play([role("proxy"), role("doca", doca_version="3.2.3")], hosts="node2")
    assert re.fullmatch(
        r"mlnx-ofa_kernel/25.10, 5.14.0-570.el9.x86_64, x86_64: installed\n", lab.sh("node2", "dkms status")
    )
