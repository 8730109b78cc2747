"""The options of an engine's container."""

from clusters import Site, nodes_of


def test_a_container_gets_each_hosts_own_render_group():
    site = Site()
    site.facts["gpu02"]["hardware"]["group_ids"] = {"render": 110}
    groups = [[word for word in node["container_options"] if "group-add" in word] for node in nodes_of(site.plan())]
    assert groups == [["--group-add=992"], ["--group-add=110"]]
