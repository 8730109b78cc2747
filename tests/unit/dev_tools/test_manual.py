"""The manual's links lead somewhere, its commands parse, and its inventories plan."""

import re
import shlex

import pytest
import typer
import yaml
from clusters import Planned, patterns_of
from running import ROOT

from ansible_collections.rackrail.vllm.plugins.plugin_utils.components.registry import COMPONENTS
from ansible_collections.rackrail.vllm.plugins.plugin_utils.plan.planner import make_plan
from ansible_collections.rackrail.vllm.plugins.plugin_utils.settings.inventory import InventoryHost, read_cluster
from rackrail.cli import app

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/**/*.md")])
BLOCK = re.compile(r"(?ms)^ *```(\w*)\n(.*?)^ *```$")
# What a page's example may leave out.
SITE = {"rackrail_rail_interfaces": ["eth2", "eth3"], "rackrail_gpu_count": 8}
SERVICE = {"model": "org/model", "engine": {"image": "example/vllm-openai:v0.36.0"}}


class Loader(yaml.SafeLoader):
    pass


Loader.add_multi_constructor("!", lambda loader, __, node: loader.construct_scalar(node))


def name_of(page):
    return str(page.relative_to(ROOT))


def blocks(page, *languages):
    return [text for language, text in BLOCK.findall(page.read_text()) if language in languages]


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.+)", BLOCK.sub("", page.read_text()))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def each(found_in):
    found = ((page, number, item) for page in PAGES for number, item in enumerate(found_in(page), 1))
    return [pytest.param(item, id=f"{name_of(page)}-{number}") for page, number, item in found]


def commands(page):
    lines = (line for text in blocks(page, "console", "sh") for line in text.replace("\\\n", " ").splitlines())
    return [found[1] for line in lines if (found := re.match(r" *\$ rackrail (.+?)(?: [|<>] .*)?$", line))]


def inventories(page):
    """All but those that need Ansible's templating or a checkout of vLLM's source."""
    texts = (text for text in blocks(page, "yaml") if re.search(r"(?m)^rackrail_", text))
    return [text for text in texts if "{{" not in text and "~/" not in text]


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_every_link_leads_somewhere(page):
    broken = []
    for link in re.findall(r'(?:\]\(|src=")([^)"\s]+)', BLOCK.sub("", page.read_text())):
        path, __, anchor = link.partition("#")
        target = page.parent / path if path else page
        if "://" not in link and not (target.exists() and (not anchor or anchor in anchors(target))):
            broken.append(link)
    assert broken == []


@pytest.mark.parametrize("line", each(commands))
def test_the_command_parses(line):
    command, words = typer.main.get_command(app), shlex.split(line, comments=True)
    if words in (["--version"], ["--help"]):
        return
    while hasattr(command, "commands"):
        command = command.commands[words.pop(0)]
    assert command.make_context("rackrail", words).args == []


@pytest.mark.parametrize("text", each(inventories))
def test_the_inventory_plans(text):
    """On two nodes, unless a comment says "on 5 nodes"."""
    settings = {name: value for name, value in yaml.load(text, Loader).items() if name.startswith("rackrail_")}
    nodes = [f"gpu{number + 1:02}" for number in range(int(next(iter(re.findall(r"#.* on (\d+) nodes", text)), 2)))]
    services = {} if "rackrail_ray_clusters" in settings else {"llm": SERVICE}
    gpu = "H200" if "vllm/vllm-openai:" in text else "MI300X"
    given = {**SITE, "rackrail_gpu_model": gpu, "rackrail_services": services, **settings}
    hosts = {host: InventoryHost(given, f"{host}.example.com", str(ROOT / "examples")) for host in nodes}
    plan = Planned(make_plan(read_cluster(hosts, patterns_of([*nodes, "edge01", "edge02"]), COMPONENTS), {}))
    assert plan["services"].keys() == given["rackrail_services"].keys()
