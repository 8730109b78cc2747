import pytest
from clusters import Site, refused, service, todo_of
from machines import (
    BARE_CX7,
    CX7,
    H100,
    KERNEL,
    MI300X,
    ROCKY,
    UBUNTU,
    functions,
    host_state,
    server,
    urls,
    wanted,
    working,
)

from ansible_collections.rackrail.vllm.plugins.plugin_utils.metal.amd import amdgpu, rocm
from ansible_collections.rackrail.vllm.plugins.plugin_utils.metal.connectx import doca, nic_firmware
from ansible_collections.rackrail.vllm.plugins.plugin_utils.metal.docker import docker
from ansible_collections.rackrail.vllm.plugins.plugin_utils.metal.nvidia import nvidia
from ansible_collections.rackrail.vllm.plugins.plugin_utils.metal.plan import plan_metal, reboot_reasons

IMAGE = {"source": "/srv/fw.bin", "sha256": "a" * 64, "psid": "MT_0000000838", "version": "28.46.3048"}


def rocm_packages(version):
    return {"rocm-hip-sdk": version, "amd-smi-lib": None}


def test_a_fresh_ubuntu_gets_the_guides_driver_and_needs_no_reboot():
    work = amdgpu(server(host_state(functions=MI300X)))
    assert urls(work) == ["https://repo.radeon.com/amdgpu/30.10.2/ubuntu"]
    assert work.repositories[0]["suite"] == "noble"
    assert wanted(work) == {
        "dkms": None,
        f"linux-headers-{KERNEL}": None,
        f"linux-modules-extra-{KERNEL}": None,
        "amdgpu-dkms": "6.14.14",
        "amdgpu-dkms-firmware": "30.10.2",
    }
    assert (work.module["load"], work.reboot, work.replaces) == (["amdgpu"], None, [])


def test_rocky_gets_epel_and_the_running_kernels_headers():
    work = amdgpu(server(host_state(functions=MI300X, system=ROCKY, kernel="5.14.0-570.17.1.el9_6.x86_64")))
    assert [repository["name"] for repository in work.repositories] == [
        "epel",
        "rocky-vault",
        "rocky-vault-kickstart",
        "amdgpu",
    ]
    assert urls(work)[3] == "https://repo.radeon.com/amdgpu/30.10.2/el/9.6/main/x86_64"
    assert wanted(work)["kernel-devel"] == "5.14.0-570.17.1.el9_6"


@pytest.mark.parametrize("version", ["", "6.12.12", "9.9.9"])
def test_a_working_amdgpu_is_kept_whatever_it_is(version):
    assert not amdgpu(server(working("amdgpu", version, MI300X), rocm_version="7.2")).has_steps


def test_it_is_replaced_when_another_is_named():
    work = amdgpu(server(working("amdgpu", "6.12.12", MI300X), amdgpu_version="7.0.2"))
    assert (work.module["load"], work.replaces) == ([], ["amdgpu-dkms*"])
    assert work.reboot == "amdgpu 6.14.14 takes the place of 6.12.12"
    assert not amdgpu(server(working("amdgpu", "6.14.14", MI300X), amdgpu_version="7.0.2")).has_steps


def test_the_running_version_is_put_back_while_another_waits_for_its_reboot():
    state = working("amdgpu", "6.14.14", MI300X, on_disk={"amdgpu": "6.12.12"})
    work = amdgpu(server(state, amdgpu_version="7.0.2"))
    assert (wanted(work)["amdgpu-dkms"], work.reboot) == ("6.14.14", None)


def test_a_driver_built_for_another_kernel_is_built_again_and_not_replaced():
    builds = [{"name": "amdgpu", "version": "6.8.5-2009582.22.04", "kernel": "6.8.0-71-generic", "state": "installed"}]
    work = amdgpu(server(host_state(functions=MI300X, builds=builds, packages={"dkms": ["3"]})))
    assert (work.module["version"], work.repositories) == ("6.8.5", [])
    assert "amdgpu-dkms" not in wanted(work)
    assert f"linux-headers-{KERNEL}" in wanted(work)


def test_a_blacklisted_driver_is_loaded_now_and_at_boot():
    arguments = ["modprobe.blacklist=nouveau,amdgpu"]
    work = amdgpu(server(host_state(functions=MI300X, on_disk={"amdgpu": "6.14.14"}, kernel_arguments=arguments)))
    assert (work.packages, work.module["load"]) == ([], ["amdgpu"])
    assert work.commands == [["systemctl", "enable", "--no-reload", "rackrail-amdgpu.service"]]


def test_secure_boot_stops_a_build_but_not_a_working_driver():
    assert "Secure Boot is on" in refused(amdgpu, server(host_state(functions=MI300X, may_load_builds=False)))
    assert not amdgpu(server(working("amdgpu", "6.14.14", MI300X, may_load_builds=False))).has_steps


def test_an_unknown_system_is_refused_only_if_something_must_be_installed():
    system = UBUNTU | {"name": "Ubuntu 20.04", "version": "20.04"}
    assert "no repository of amdgpu for Ubuntu 20.04" in refused(
        amdgpu, server(host_state(functions=MI300X, system=system))
    )
    assert plan_metal(server(working("amdgpu", "6.14.14", MI300X, system=system, rocm="6.2.4")))


@pytest.mark.parametrize(
    ("asked", "release"),
    [
        (6.3, "6.3.3"),
        ("7", "7.2.4"),
        ("newest", "10.1.0"),
        ("30.10.2", "7.0.2"),
        (31.60, "10.1.0"),
        ("6.14.14", "7.0.2"),
    ],
)
def test_a_release_is_named_as_people_know_it(asked, release):
    assert server(host_state(), amdgpu_version=asked).settings.amdgpu_version == release


def test_a_release_that_the_table_lacks():
    assert "Choose from: 6.3.3, 6.4.3, 7.0.2" in refused(server, host_state(), rocm_version="7.0.1")


def test_rocm_follows_the_driver_and_one_that_is_there_stays():
    assert wanted(rocm(server(host_state(functions=MI300X)))) == rocm_packages("7.0.2")
    assert wanted(rocm(server(working("amdgpu", "6.10.5", MI300X)))) == rocm_packages("6.3.3")
    assert not rocm(server(host_state(functions=MI300X, rocm="6.4.1"))).has_steps
    assert not rocm(server(host_state(functions=MI300X), rocm_packages=[])).has_steps


def test_an_installation_of_ours_that_was_cut_off_is_completed():
    assert wanted(rocm(server(host_state(functions=MI300X, rocm="7.0.2", repositories=["rocm"])))) == rocm_packages(
        "7.0.2"
    )


def test_the_newest_rocm_has_other_packages_and_another_site():
    work = rocm(server(host_state(functions=MI300X, rocm="7.0.2"), rocm_version="newest"))
    assert wanted(work) == {"amdrocm10.1-gfx942": None}
    assert urls(work) == ["https://stable.repo.amd.com/rocm/core/packages/ubuntu2404"]
    assert (work.replaces, work.notices) == (["rocm*"], ["ROCm 10.1.0 takes the place of 7.0.2."])


def test_the_login_joins_the_groups_that_it_is_not_in():
    state = host_state(functions=MI300X, rocm="7.0.2", login="ubuntu", gpu_groups={"video": ["ubuntu"]})
    assert rocm(server(state)).commands == [
        ["groupadd", "--system", "--force", "render"],
        ["gpasswd", "--add", "ubuntu", "render"],
    ]


def test_doca_comes_where_rdma_is_missing_or_it_is_named_and_never_reloads_the_nics():
    inbox = host_state(functions=MI300X + CX7, modules={"mlx5_core": ""})
    assert not doca(server(inbox)).has_steps
    for work in (
        doca(server(inbox, doca_version="2.9.3")),
        doca(server(host_state(functions=MI300X + BARE_CX7, modules={"mlx5_core": ""}))),
    ):
        assert urls(work) == ["https://linux.mellanox.com/public/repo/doca/2.9.3/ubuntu24.04/x86_64"]
        assert (work.module["load"], work.reboot) == ([], "mlx5_core 24.10-3.2.5 takes the place of the kernel's own")
        assert "mlnx-fw-updater" in work.repositories[0]["preferences"]


def test_firmware_is_flashed_once_a_card_and_only_on_request():
    state = host_state(functions=[*CX7, CX7[0] | {"pci": "0000:40:00.1"}], flashed={"0000:41:00.0": "28.46.3048"})
    assert not nic_firmware(server(state)).has_steps
    work = nic_firmware(server(state, nic_firmware=[IMAGE]))
    assert ([flash["cards"] for flash in work.flash], wanted(work)) == ([["0000:40:00.0"]], {"mstflint": None})
    assert work.reboot


def test_firmware_that_is_older_or_for_another_card_or_in_a_guest():
    state, older = host_state(functions=CX7), IMAGE | {"version": "28.9.1000"}
    assert "older than the cards' 28.43.1014" in refused(nic_firmware, server(state, nic_firmware=[older]))
    assert nic_firmware(server(state, nic_firmware=[older | {"downgrade": "yes"}])).flash
    assert "It has MT_0000000838" in refused(nic_firmware, server(state, nic_firmware=[IMAGE | {"psid": "MT_1"}]))
    in_guest = nic_firmware(server(host_state(functions=CX7, guest=True), nic_firmware=[IMAGE]))
    assert (in_guest.has_steps, len(in_guest.notices)) == (False, 1)
    assert "lacks its sha256" in refused(server, state, nic_firmware=[IMAGE | {"sha256": None}])


def test_a_fresh_hgx_node_gets_one_version_of_everything():
    work = nvidia(server(host_state(functions=H100, modules={"nouveau": ""}), cuda_version=12.9))
    packages = wanted(work)
    assert packages["nvidia-open-580"] == packages["nvidia-fabricmanager"] == "580.196.07"
    assert {"cuda-toolkit-12-9", "nvidia-container-toolkit"} <= packages.keys()
    assert "Pin: version 580.196.07-*" in work.repositories[0]["preferences"]
    assert (work.reboot, work.services) == ("nvidia 580.196.07 takes the place of nouveau", [])


def test_a_kept_driver_gets_the_fabric_manager_of_its_own_version():
    work = nvidia(server(working("nvidia", "570.172.08", H100)))
    assert wanted(work) == {"nvidia-fabricmanager": "570.172.08", "libnvidia-nscq": "570.172.08"}
    assert (work.module, work.services) == (None, ["nvidia-fabricmanager.service"])
    assert not nvidia(server(working("nvidia", "570.172.08", H100, fabric_manager=True))).has_steps
    assert not nvidia(server(working("nvidia", "570.172.08", functions("nvidia", "10de:26b5")))).has_steps


def test_packages_that_have_moved_on_from_the_loaded_driver_need_only_a_reboot():
    work = nvidia(server(working("nvidia", "570.1", H100[:8], on_disk={"nvidia": "570.172.08"})))
    assert (work.has_steps, work.reboot) == (False, "nvidia 570.172.08 takes the place of 570.1")


def test_a_cpu_engine_wants_nothing_of_the_gpus():
    works = plan_metal(server(host_state(functions=MI300X + BARE_CX7), gpu_model="cpu"))
    assert [role for role, work in works.items() if work.has_steps or work.reboot] == []


def test_docker_on_the_rhel_family():
    assert wanted(docker(server(host_state(system=ROCKY, programs=[])))) == {
        "docker-ce": "28.5.2",
        "docker-ce-cli": "28.5.2",
        "pigz": None,
    }


def test_debians_docker_gets_apparmors_parser_where_the_kernel_needs_it():
    states = ({"programs": []}, {"programs": ["apparmor_parser"]}, {"packages": {"docker.io": ["1"]}})
    found = [sorted(wanted(docker(server(host_state(has_apparmor=True, **state))))) for state in states]
    assert found == [["apparmor", "docker.io", "pigz"], ["docker.io", "pigz"], ["apparmor"]]
    assert "Podman's" in refused(docker, server(host_state(system=ROCKY, packages={"podman-docker": ["5"]})))


@pytest.fixture
def fresh():
    site = Site()
    for facts in site.facts.values():
        facts["host"] = host_state(functions=MI300X + BARE_CX7)
        facts["hardware"]["gpus"] = []
        del facts["network"]["links"]["eth2"], facts["network"]["links"]["eth3"]
    return site


def test_a_fresh_os_is_planned_with_the_gpus_and_nics_that_its_drivers_will_show(fresh):
    plan = fresh.plan()
    assert todo_of(plan)["gpu01"][:5] == ["amdgpu", "rocm", "doca", "tuning", "reboot"]
    assert "rails" not in todo_of(plan)["gpu01"]
    assert (plan["hosts"]["gpu01"]["gpu_model"], plan["hosts"]["gpu01"]["gpu_count"]) == ("MI300X", 8)
    assert "machine" in plan["work"]["awaits"]
    assert any("pending" in notice for notice in plan["notices"])
    assert "32" in refused(fresh.plan, services={"llm": service(layout={"tensor": 32})})


def test_a_running_service_is_protected_from_a_new_driver_and_from_a_reboot_but_for_an_upgrade():
    site = Site()
    site.deploy()
    for facts in site.facts.values():
        facts["host"] = working("amdgpu", "6.12.12", MI300X, rocm="6.4.3")
    newer = {"amdgpu_version": "7.0.2", "kernel_arguments": []}
    assert "its driver would be replaced while it runs llm" in refused(site.plan, **newer)
    assert "be rebooted while it runs llm" in refused(site.plan, reboot=True, kernel_arguments=["iommu=pt"])
    upgrade = todo_of(site.plan(purpose="upgrade", focus=["gpu01"], reboot=True, **newer))
    assert [host for host, todo in upgrade.items() if {"amdgpu", "reboot"} & set(todo)] == ["gpu01"]


def test_a_cloud_image_that_works_gets_no_package_and_no_reboot():
    site = Site()
    site.deploy()
    ordinary_nic = functions("nic", "15b3:101e", 1, 0x40, driver="mlx5_core")
    for facts in site.facts.values():
        packages = facts["host"]["packages"]
        facts["host"] = working("amdgpu", "6.12.12", MI300X + ordinary_nic, guest=True, programs=["docker"])
        facts["host"]["packages"] = packages
    assert todo_of(site.plan()) == {"gpu01": ["tuning"], "gpu02": ["tuning"]}
    assert "rocm" in todo_of(site.plan(rocm_version=6.4))["gpu01"]


def test_our_driver_is_built_again_when_a_new_kernel_runs_its_own():
    builds = [{"name": "amdgpu", "version": "6.14.14-1", "kernel": "6.8.0-71-generic", "state": "installed"}]
    work = amdgpu(server(working("amdgpu", "", MI300X, builds=builds, repositories=["amdgpu"])))
    assert (work.module["version"], work.reboot) == ("6.14.14", "amdgpu 6.14.14 takes the place of the kernel's own")


def test_a_built_driver_gets_its_reboot_whatever_else_is_not_installed():
    state = host_state(functions=H100, modules={"nouveau": ""}, on_disk={"nvidia": "575.57.08"})
    assert reboot_reasons(server(state)) == ["nvidia 575.57.08 takes the place of nouveau"]


def test_rocky_is_given_its_own_names_of_packages():
    site = Site()
    for facts in site.facts.values():
        facts["host"] = host_state(system=ROCKY, packages={"python3-devel": ["3.9"], "nftables": ["1"]})
    plan = site.plan(services={"llm": service(engine={"venv": "/opt/venv", "version": "0.32.0"})})
    assert plan["work"]["hosts"]["gpu01"]["packages"] == ["gcc", "haproxy"]
