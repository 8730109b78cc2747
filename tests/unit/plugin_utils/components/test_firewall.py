"""The ports that the plan closes, and those that it opens in the site's firewall."""

from clusters import Site, service, todo_of

from ansible_collections.rackrail.vllm.plugins.module_utils.firewall import site_firewalls, ufw


def test_the_firewall_spares_ssh_and_the_front_door_and_names_bystanders():
    site = Site()
    site.facts["gpu01"]["network"].update(ssh_ports=[50022], listening_ports=[9100, 40000, 50022])
    plan = site.plan(services={"llm": service(port=50000)})
    assert plan["work"]["hosts"]["gpu01"]["firewall"] == {
        "closed": [[20000, 20999], [32768, 60999]],
        "open": [22, 50000, 50022],
        "site": True,
        "doors": [50000],
    }
    assert "ports [40000]" in plan["notices"][0]


def with_ufw(site, host, members=(), doors=()):
    rules = ufw.rules_for(site_firewalls.networks_of(members), doors)
    places = ufw.places_of("\n".join(["-N ufw-user-input", *rules]), rules)
    site.facts[host]["site_firewalls"] = {"ufw": {"places": places, "problem": None}}


def test_the_plan_opens_a_firewall_to_members_before_any_service_exists():
    site = Site()
    members = site.deploy(services={})["work"]["shared"]["firewall"]
    with_ufw(site, "gpu02")
    assert todo_of(site.plan(services={})) == {"gpu02": ["firewall"]}
    with_ufw(site, "gpu02", members)
    assert todo_of(site.plan(services={})) == {}


def test_the_plan_opens_a_door_only_on_its_node():
    site = Site()
    members = site.deploy()["work"]["shared"]["firewall"]
    for doors, todo in (([], {"gpu01": ["firewall"]}), ([8000], {"gpu02": ["firewall"]})):
        for host in site.facts:
            with_ufw(site, host, members, doors)
        assert todo_of(site.plan()) == todo


def test_with_the_setting_off_a_closed_or_broken_firewall_is_left_alone():
    site = Site()
    site.deploy(services={})
    with_ufw(site, "gpu01")
    site.facts["gpu02"]["site_firewalls"] = {"firewalld": {"places": [], "problem": "no answer in 120 s"}}
    assert todo_of(site.plan(services={})) == {"gpu01": ["firewall"], "gpu02": ["firewall"]}
    assert todo_of(site.plan(services={}, firewall=False)) == {}
