"""TLS from the cluster's own authority."""

import ssl
from datetime import UTC, datetime, timedelta

import pytest
from clusters import Site, cluster_of, final_door, link, offline, refused, service, steps_of

from ansible_collections.rackrail.vllm.plugins.module_utils.base.system import digest
from ansible_collections.rackrail.vllm.plugins.module_utils.engine.client import first_certificate
from ansible_collections.rackrail.vllm.plugins.plugin_utils.exports.formats import Request, export
from ansible_collections.rackrail.vllm.plugins.plugin_utils.rollout import steps
from ansible_collections.rackrail.vllm.plugins.plugin_utils.serving.authority import is_good, issue, new_authority

PUBLIC = "203.0.113.7"


@pytest.fixture
def site():
    site = Site()
    site.facts["gpu01"]["network"]["links"]["eth9"] = link(f"{PUBLIC}/24")
    return site


@pytest.mark.parametrize(
    ("address", "tls", "scheme"),
    [(PUBLIC, None, "https"), (PUBLIC, False, "http"), ("10.1.1.1", None, "http"), ("100.64.0.1", "auto", "https")],
)
def test_tls_is_on_where_the_door_is_public(address, tls, scheme):
    planned = offline(host_vars={"gpu01": {"ssh_host": address}}, services={"llm": service(tls=tls)})["services"]["llm"]
    assert planned["url"] == f"{scheme}://{address}:8000/v1"
    assert planned["certificate_file"] == ("/inv/credentials/authority.crt" if scheme == "https" else None)


def test_a_public_address_on_any_nic_counts_and_the_plan_says_so(site):
    plan = site.plan()
    assert {PUBLIC, "gpu01.example.com", "192.168.50.2", "127.0.0.1"} <= set(final_door(plan)["names"])
    assert "so it speaks TLS" in "".join(plan["notices"])
    assert plan["work"]["authority"]["is_new"]
    assert site.plan(services={"llm": service(hosts="gpu02")})["work"]["authority"] is None


def test_a_good_certificate_is_kept_and_one_that_lacks_a_name_is_replaced(site):
    names, authority = final_door(site.deploy())["names"], new_authority("a")
    site.credentials["/inv/credentials/authority.crt"] = digest(first_certificate(authority))
    issued = {"certificate": issue(authority, names)["certificate"], "other_keys": digest([])}
    for facts in site.facts.values():
        facts["authority"] = first_certificate(authority)
        facts["doors"]["llm"] |= issued
    plan = site.plan()
    assert ([type(step) for step in plan.steps], plan["work"]["authority"]) == ([steps.Verify], None)
    # A door with other names would have to be configured again.
    assert [type(step) for step in site.plan(limit=["gpu02"]).steps] == [steps.Verify]
    site.facts["gpu01"]["network"]["links"]["eth9"] = link("203.0.113.8/24")
    assert "203.0.113.8" in steps_of(site.plan(), steps.IssueCertificate)[0].names


@pytest.mark.parametrize(
    ("keys", "scheme"), [({}, "https"), ({"tls": False}, "http"), ({"listen": "127.0.0.1"}, "http")]
)
def test_so_it_is_for_the_chat_ui(site, keys, scheme):
    assert site.plan(webui={"host": "gpu01", **keys})["webui"]["url"].partition(":")[0] == scheme


def test_a_file_name_alone_is_no_way_to_have_tls():
    assert "Write auto, false, or" in refused(offline, services={"llm": service(tls="chain.pem")})


def test_a_certificate_is_renewed_a_year_early_and_never_taken_for_another_authoritys():
    authority, names = new_authority("a"), ["gpu01.example.com"]
    certificate = issue(authority, names)["certificate"]
    assert is_good(certificate, authority, names)
    assert not is_good(certificate, authority, names, datetime.now(UTC) + timedelta(days=470))
    assert not is_good(certificate, new_authority("a"), names)
    assert not is_good("", authority, names)


def test_a_strict_client_accepts_it_by_name_and_by_address(tmp_path):
    authority = new_authority("a")
    (tmp_path / "door.pem").write_text("\n".join(issue(authority, ["gpu01.example.com", PUBLIC]).values()))
    server, client = (
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER),
        ssl.create_default_context(cadata=first_certificate(authority)),
    )
    server.load_cert_chain(tmp_path / "door.pem")
    client.verify_flags |= ssl.VERIFY_X509_STRICT

    def shake_hands(name):
        up, down = ssl.MemoryBIO(), ssl.MemoryBIO()
        ends = client.wrap_bio(down, up, server_hostname=name), server.wrap_bio(up, down, server_side=True)
        for end in ends:
            with pytest.raises(ssl.SSLWantReadError):
                end.do_handshake()
        ends[0].do_handshake()

    shake_hands("gpu01.example.com")
    shake_hands(PUBLIC)
    with pytest.raises(ssl.SSLCertVerificationError):
        shake_hands("other.example.com")


def test_a_run_on_a_new_node_alone_makes_no_second_authority():
    site, settings = Site(), {"services": {"llm": service(tls="auto", hosts="gpu01,gpu02")}}
    site.deploy(**settings)
    site.credentials["/inv/credentials/authority.crt"] = digest("the first")
    site.add("gpu00")
    assert site.plan(limit=["gpu00"], **settings)["work"]["authority"] is None


def test_an_export_says_that_its_door_needs_a_certificate():
    __, notices = export(cluster_of(host_vars={"gpu01": {"ssh_host": PUBLIC}}), {}, Request("scripts"))
    assert "put a certificate and its key in /etc/rackrail-export/llm.pem" in "".join(notices)
