import yaml
from clusters import Site, service
from running import ROOT

PLAYBOOKS = ROOT / "playbooks"


def test_site_yml_has_every_phase_that_a_plan_finds_due():
    """It includes only the names that both have, so a misspelt one would be skipped in silence."""
    site, due = Site(), set()
    for settings in ({"gateway": {}, "nfs_source": "nfs.example.com:/shared", "gpu_model": "MI300X"}, {}, {}):
        due.update((site.plan if settings else site.deploy)(**settings)["work"]["due"])
    due.update(site.plan(services={"llm": service(hosts="gpu02")})["work"]["due"])
    due.update(site.plan(proxy="http://proxy.example.com:3128")["work"]["due"])
    set_up = yaml.safe_load((PLAYBOOKS / "site.yml").read_text())[1]["vars"]["site_phases"]
    serve = yaml.safe_load((PLAYBOOKS / "plays/serve.yml").read_text())[1]["tasks"][0]["loop"]
    files = {path.stem for path in (PLAYBOOKS / "phases").iterdir()}
    assert {name for name in files if name in set_up or f"'{name}'" in serve} == files == due - {"finish"}
