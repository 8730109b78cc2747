from ipaddress import IPv4Network

import pytest

from ansible_collections.rackrail.vllm.plugins.module_utils.base.system import NodeError
from ansible_collections.rackrail.vllm.plugins.module_utils.firewall import firewalld, site_firewalls, ufw

AFTER_RULES = "*filter\n:ufw-after-input - [0:0]\n-A ufw-after-input -s 10.0.0.2/32 -j ACCEPT\nCOMMIT\n"
UFW_RUNNING = """\
-P INPUT DROP
-N DOCKER-USER
-N rackrail-input
-N ufw-user-input
-A rackrail-input -s 10.0.0.2/32 -j ACCEPT
-A rackrail-input -p tcp -m tcp --dport 8000 -j ACCEPT
-A rackrail-input -p udp -m udp --dport 32007 -j ACCEPT
-A ufw-after-input -j rackrail-input
-A ufw-user-input -s 10.0.0.2/32 -j ACCEPT
-A ufw-user-input -p tcp -m tcp --dport 8000 -j ACCEPT
"""
MEMBER = 'rule priority="27245" family="ipv4" source address="10.0.0.2/32" accept'
DOOR = 'rule priority="27245" port port="8000" protocol="tcp" accept'
WATCHDOGS = 'rule priority="27245" port port="32007" protocol="udp" accept'
THEIRS = ('rule family="ipv4" source address="10.0.0.2/32" accept', 'rule priority="27245" service name="nfs" accept')


def zone(title, *rules, target="default", interfaces="", sources=""):
    """As `firewall-cmd --list-all-zones` prints one."""
    settings = f"  target: {target}\n  interfaces: {interfaces}\n  sources: {sources}\n  ports: 8000/tcp\n"
    return f"{title}\n{settings}  rich rules: " + "".join(f"\n\t{rule}" for rule in rules) + "\n\n"


def firewalld_commands(running, saved, members, doors):
    places = firewalld.places_of(running, saved, "public")
    todo = site_firewalls.differences("firewalld", places, members, doors)
    return [argv for place, rules in todo for argv in firewalld.commands(place, rules, is_running=bool(running))]


def test_blocks_of_addresses_hold_every_member_and_nobody_else():
    members = {f"192.168.{rail}.{host}" for rail in range(50, 58) for host in range(2, 252) if host != 77}
    networks = site_firewalls.networks_of(members)
    assert {str(address) for network in networks for address in IPv4Network(network)} == members
    assert len(networks) < len(members) / 10


def test_ufws_file_is_as_it_was_after_our_block_has_come_changed_and_gone():
    later = "# Added by the site\n*nat\nCOMMIT\n"
    text = ufw.with_rules(AFTER_RULES, ufw.rules_for(["10.0.0.2/32"], [8000])) + later
    text = ufw.with_rules(text, ufw.rules_for(["10.0.0.3/32"], []))
    assert ufw.saved_rules(text) == [
        "-A ufw-after-input -j rackrail-input",
        "-A rackrail-input -s 10.0.0.3/32 -j ACCEPT",
        "-A rackrail-input -p udp -m udp --dport 32007 -j ACCEPT",
    ]
    assert ufw.with_rules(text, []) == AFTER_RULES + later
    assert "\nCOMMIT\n# BEGIN" in ufw.with_rules(AFTER_RULES.rstrip(), ufw.rules_for([], [80]))


@pytest.mark.parametrize(
    ("old", "new", "complaint"), [("# END Rackrail\n", "", "is damaged"), ("format 1", "format 9", "Upgrade Rackrail")]
)
def test_a_block_that_cannot_be_read_is_not_overwritten(old, new, complaint):
    text = ufw.with_rules(AFTER_RULES, ufw.rules_for([], [80])).replace(old, new)
    with pytest.raises(NodeError, match=complaint):
        ufw.with_rules(text, [])


@pytest.mark.parametrize(
    ("running_loses", "file_loses", "changed"),
    [("", "", []), ("-A ufw-after-input -j rackrail-input\n", "", [False]), ("", ":rackrail-input - [0:0]\n", [True])],
)
def test_ufw_is_mended_in_the_kernel_or_the_file_whichever_has_drifted(running_loses, file_loses, changed):
    text = ufw.with_rules(AFTER_RULES, ufw.rules_for(["10.0.0.2/32"], [8000])).replace(file_loses, "")
    places = ufw.places_of(UFW_RUNNING.replace(running_loses, ""), ufw.saved_rules(text))
    assert [place["saved"] for place, _ in site_firewalls.differences("ufw", places, ["10.0.0.2"], [8000])] == changed


def test_withdrawing_from_ufw_names_only_our_chain():
    assert ufw.transaction(ufw.places_of(UFW_RUNNING, [])[0]["ours"], []).splitlines() == [
        "*filter",
        ":rackrail-input - [0:0]",
        "-D ufw-after-input -j rackrail-input",
        "-X rackrail-input",
        "COMMIT",
    ]


def test_a_disabled_ufw_gains_nothing_and_loses_what_is_stale():
    places = ufw.places_of("-P INPUT ACCEPT\n", ufw.rules_for(["10.0.0.2/32"], [8000]))
    [(place, rules)] = site_firewalls.differences("ufw", places, ["10.0.0.9"], [8000])
    assert (place["saved"], rules) == (True, ufw.rules_for([], [8000]))


def test_firewalld_is_opened_in_the_zones_that_filter_and_not_for_blocked_sources():
    common = zone("public (default)") + zone("home") + zone("drop (active)", target="DROP", sources="203.0.113.0/24")
    common += zone("docker (active)", target="ACCEPT", interfaces="docker0") + zone(
        "work (active)", sources="10.1.0.0/16"
    )
    commands = firewalld_commands(common + zone("dmz (active)", interfaces="eth2"), common + zone("dmz"), [], [8000])
    assert commands == [
        ["firewall-cmd", *layer, f"--zone={name}", f"--add-rich-rule={WATCHDOGS}", f"--add-rich-rule={DOOR}"]
        for layer in ([], ["--permanent"])
        for name in ("public", "work", "dmz")
    ]


def test_firewalld_gains_before_it_loses_and_keeps_the_rules_of_others():
    listed = zone("public", *THEIRS, MEMBER, DOOR, WATCHDOGS)
    assert firewalld_commands(listed, listed, ["10.0.0.2"], [8000]) == []
    assert [argv[2:] for argv in firewalld_commands(listed, "", ["10.0.0.2", "10.0.0.3"], [8000])] == [
        [f"--add-rich-rule={MEMBER.replace('/32', '/31')}"],
        [f"--remove-rich-rule={MEMBER}"],
    ]


def test_a_stopped_firewalld_gains_nothing_and_loses_what_is_stale():
    assert firewalld_commands(
        "", zone("public", *THEIRS, MEMBER, DOOR, WATCHDOGS, interfaces="eth0"), ["10.0.0.9"], [8000]
    ) == [["firewall-offline-cmd", "--zone=public", f"--remove-rich-rule={MEMBER}"]]


def test_five_hundred_scattered_members_take_a_few_commands():
    commands = firewalld_commands(zone("public"), "", [f"10.{n // 250}.{n % 250}.1" for n in range(500)], [])
    assert (len(commands), len({option for argv in commands for option in argv[2:]})) == (3, 501)
