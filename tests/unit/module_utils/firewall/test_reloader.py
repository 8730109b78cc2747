import json
import re

from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.rackrail.vllm.plugins.module_utils.firewall.reloader import reply_routes

EPHEMERAL = range(32768, 61000)


def routes_for(closed, open_ports=(), ephemeral=(EPHEMERAL,)):
    ranges = [{"range": [first, last]} if first < last else first for first, last in closed]
    sets = {"members": ["192.0.2.2", "192.0.2.3"], "closed": ranges, "open": list(open_ports)}
    listing = json.dumps({"nftables": [{"set": {"name": name, "elem": items}} for name, items in sets.items()]})
    return reply_routes(listing, frozenset(ephemeral))


def guarded(routes):
    spans = re.findall(r"sport (\d+)-(\d+)", "\n".join(routes))
    return {port for first, last in spans for port in range(int(first), int(last) + 1)}


@given(st.sets(st.integers(20000, 20020)))
def test_a_replicas_ports_are_guarded_but_for_the_open_ones(open_ports):
    routes = routes_for([(20000, 20020), (25000, 25000), (32768, 60999)], open_ports)
    assert guarded(routes) == {*range(20000, 20021), 25000} - open_ports


def test_no_port_from_which_the_node_connects_is_guarded():
    assert guarded(routes_for([(1, 65535)], ephemeral=[range(1030, 40000), EPHEMERAL])) == {
        *range(1024, 1030),
        *range(61000, 65535),
    }


def test_members_have_their_routes_before_anything_is_refused():
    assert [line.split()[2:4] for line in routes_for([(20000, 20999)])] == [
        ["throw", "127.0.0.0/8"],
        ["throw", "192.0.2.2"],
        ["throw", "192.0.2.3"],
        ["blackhole", "default"],
        ["priority", "90"],
    ]
