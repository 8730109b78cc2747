"""The names that the plan puts in /etc/hosts."""

from clusters import Site, nodes_of


def test_hosts_entries_have_names_only():
    site = Site(["10.0.0.10", "gpu_02", "gpu03"])
    site.facts["gpu_02"]["hostname"] = site.facts["gpu03"]["hostname"] = "ubuntu"
    site.facts["10.0.0.10"]["hostname"] = "real"
    assert list(site.plan()["work"]["shared"]["hosts"].values()) == [["real"], ["gpu03"], ["gpu_02"]]


def test_a_real_name_of_digits_alone_is_used_for_nothing():
    site = Site()
    site.facts["gpu01"]["hostname"] = "12345"
    plan = site.plan()
    head = nodes_of(plan)[0]
    assert (head["env"]["GLOO_SOCKET_IFNAME"], head["env"]["VLLM_HOST_IP"]) == ("eth2", "192.168.50.2")
    assert "12345" not in str([head, plan["work"]["shared"]["hosts"]])


def test_the_hosts_file_can_be_left_alone():
    assert "hosts" not in Site().plan(hosts_file="no")["hosts"]["gpu01"]["todo"]
