"""A cluster's id, the refusal and adoption of another's nodes, and each cluster's own secrets."""

import copy
import json
import secrets
import shutil
from pathlib import Path

import pytest
from clusters import Planned, Site, patterns_of, refused, service, steps_of, todo_of

from ansible_collections.rackrail.vllm.plugins.module_utils.base.system import digest
from ansible_collections.rackrail.vllm.plugins.plugin_utils.components.registry import COMPONENTS
from ansible_collections.rackrail.vllm.plugins.plugin_utils.identity.cluster_id import adoption_notices, identify
from ansible_collections.rackrail.vllm.plugins.plugin_utils.identity.sightings import sighting
from ansible_collections.rackrail.vllm.plugins.plugin_utils.identity.stored_secrets import (
    claim,
    judge_secret_files,
    shared_secret_notices,
)
from ansible_collections.rackrail.vllm.plugins.plugin_utils.plan.planner import make_plan
from ansible_collections.rackrail.vllm.plugins.plugin_utils.rollout import steps
from ansible_collections.rackrail.vllm.plugins.plugin_utils.settings.credentials import lost_mark
from ansible_collections.rackrail.vllm.plugins.plugin_utils.settings.inventory import InventoryHost, read_cluster

PROD, STAGING = {"node1": "a", "node2": "b"}, {"stg1": "c", "stg2": "d"}
TWINS = {"node1": "c", "node2": "d"}
BOTH_AGES = pytest.mark.parametrize("has_id", [True, False], ids=["with ids", "as first released"])


class Room:
    """Machines a to e, which inventories under one folder reach by names of their own."""

    def __init__(self, folder):
        self.folder, site = folder, Site("abcde")
        site.plan()
        self.machines, self._blank, self.keys = site.facts, copy.deepcopy(site.facts), {}
        self._site = Site(())

    def plan(self, file, hosts, *, limit=None, adopts=True, **settings):
        (file := self.folder / file).parent.mkdir(parents=True, exist_ok=True)
        file.write_text("gpu_nodes:\n")
        settings = {"rail_interfaces": ["eth2", "eth3"], "services": {"llm": service()}, **settings}
        variables = {f"rackrail_{name}": value for name, value in settings.items()}
        inventory = {host: InventoryHost(variables, at, str(file.parent), str(file)) for host, at in hosts.items()}
        facts = {host: copy.deepcopy(self.machines[at]) for host, at in hosts.items() if host in (limit or hosts)}
        self.seen = {host: sighting(found) for host, found in facts.items()}
        cluster = read_cluster(inventory, patterns_of(hosts), COMPONENTS)
        self.cluster = identify(cluster, self.seen, new_id=secrets.token_hex(8), adopts=adopts)
        self.copies = judge_secret_files(self.cluster, self.seen)
        return Planned(make_plan(self.cluster, facts, self.copies.usable))

    def deploy(self, file, hosts, *, serves=True, **options):
        """It plans twice before the nodes store anything, as a run does that installs drivers."""
        first = self.plan(file, hosts, **options)
        assert claim(self.cluster, self.seen, self.copies)
        adopted, plan = self.cluster.adopted, self.plan(file, hosts, **options)
        assert (self.cluster.adopted, plan["work"]["shared"]["membership"]) == (
            adopted,
            first["work"]["shared"]["membership"],
        )
        site = self._site
        site.facts.clear()
        site.facts.update({host: self.machines[at] for host, at in hosts.items()})
        site.nodes.cluster = self.cluster
        for host in adopted:
            site.facts[host].update(services={}, doors={})
        site.prepare(plan["work"])
        if serves:
            self._serve(site, plan)
        return plan

    def _serve(self, site, plan):
        shares = [step for step in steps_of(plan, steps.ShareSecret) if step.is_api_key]
        keys = [self._settle(step, site.facts) for step in shares]
        site.nodes.take(plan.steps)
        for step, key in zip(shares, keys, strict=True):
            for host in step.hosts:
                site.facts[host]["doors"][step.subject]["key"] = digest(key)

    def _settle(self, step, facts):
        """Choose the key as the secret role does: the one on the nodes, else the controller's copy, else a new one."""
        doors = filter(None, (facts[host]["doors"].get(step.subject) for host in step.hosts))
        file = Path(step.copy)
        known = [self.keys[door["key"]] for door in doors] + ([file.read_text()] if file.exists() else [])
        key = next(iter(known), secrets.token_hex())
        self.keys[digest(key)] = key
        file.write_text(key)
        lost_mark(file.parent, file.name).unlink(missing_ok=True)
        return key

    def key(self, machine):
        return self.keys[self.machines[machine]["doors"]["llm"]["key"]]

    def ids(self, machines):
        return {self.machines[name]["membership"].get("cluster") for name in machines}

    def wipe(self, machines):
        self.machines |= {name: copy.deepcopy(self._blank[name]) for name in machines}

    def remove(self, machines):
        for name in machines:
            self.machines[name].update(services={}, doors={})

    def age(self, *, has_id=False):
        """Without `has_id`, leave only what the first version of Rackrail wrote."""
        if has_id:
            return
        for stored in filter(None, (facts["membership"] for facts in self.machines.values())):
            del stored["cluster"], stored["inventory"]
        for file in self.folder.rglob(".cluster.json"):
            file.unlink()


@pytest.fixture
def room(tmp_path):
    made = Room(tmp_path)
    made.deploy("prod/hosts.yml", PROD)
    return made


def blamed(message):
    return [line.partition(":")[0] for line in message.splitlines() if not line.startswith(" ")]


def key_file(plan):
    return Path(plan["services"]["llm"]["api_key_file"])


def test_a_cluster_has_one_id_and_a_second_run_has_nothing_to_do(room):
    room.deploy("staging/hosts.yml", STAGING)
    assert [len(room.ids(machines) - {None}) for machines in ("ab", "cd", "abcd")] == [1, 1, 2]
    assert todo_of(room.plan("prod/hosts.yml", PROD)) == {}


def test_nodes_of_the_first_release_get_an_id_and_nothing_else(room):
    room.age()
    key = room.key("a")
    assert todo_of(room.deploy("prod/hosts.yml", PROD)) == {"node1": ["membership"], "node2": ["membership"]}
    assert (len(room.ids("ab") - {None}), room.key("a")) == (1, key)
    assert todo_of(room.plan("prod/hosts.yml", PROD)) == {}


@pytest.mark.parametrize("second", ["prod/hosts.yml", "clone/prod/hosts.yml", "far/copy/any.yml"])
def test_runs_that_each_reach_one_node_do_not_split_it(room, second):
    room.age()
    room.deploy("prod/hosts.yml", PROD, limit=["node1"])
    assert room.plan(second, PROD)["work"]["shared"]["membership"]["cluster"] in room.ids("a")
    room.deploy(second, PROD, limit=["node2"])
    assert room.ids("a") == room.ids("b") != {None}


@BOTH_AGES
@pytest.mark.parametrize("file", ["prod/staging.yml", "staging/hosts.yml"])
@pytest.mark.parametrize("hosts", [{"stg1": "a"}, {"node1": "a"}, {"node1": "a", "node2": "d"}], ids=str)
def test_an_inventory_that_was_never_deployed_does_not_get_productions_node(room, has_id, file, hosts):
    room.age(has_id=has_id)
    message, host = refused(room.plan, file, hosts), next(iter(hosts))
    assert message.startswith(f"{host}: this is node1 of another cluster")
    for part in ("other nodes: node2", "services: llm", "Correct its address, a", f"rackrail_adopt: [{host}]"):
        assert part in message


@BOTH_AGES
@pytest.mark.parametrize(
    ("before", "slip"),
    [(STAGING, {"stg1": "a"}), (STAGING, {"stg3": "a"}), (TWINS, {"node1": "a"}), ({"stg1": "c"}, {"stg1": "a"})],
    ids=["mistyped", "added", "the same names", "the only node"],
)
def test_a_deployed_cluster_refuses_the_stranger_alone(room, has_id, before, slip):
    room.deploy("staging/hosts.yml", before)
    room.age(has_id=has_id)
    assert blamed(refused(room.plan, "staging/hosts.yml", before | slip)) == list(slip)


def test_so_does_a_run_that_sees_only_the_stranger(room):
    room.deploy("staging/hosts.yml", TWINS)
    assert blamed(refused(room.plan, "staging/hosts.yml", TWINS | {"node1": "a"}, limit=["node1"])) == ["node1"]


def test_where_nothing_tells_which_of_two_is_meant_both_are_named_and_adopting_settles_it(room):
    room.deploy("staging/hosts.yml", TWINS)
    room.age()
    mixed, key = {"node1": "a", "node2": "d"}, room.key("d")
    assert blamed(refused(room.plan, "copy/hosts.yml", mixed)) == ["node1", "node2"]
    room.deploy("copy/hosts.yml", mixed, adopt="node1")
    assert room.key("a") == key


def test_a_copied_folder_whose_addresses_were_not_changed_is_refused(room):
    shutil.copytree(room.folder / "prod", room.folder / "staging")
    assert f"inventory is {room.folder}/prod/hosts.yml" in refused(room.plan, "staging/hosts.yml", PROD)


CHANGES = {
    "renamed": {"gpu1": "a", "node2": "b"},
    "reordered": {"node2": "b", "node1": "a"},
    "added": {**PROD, "node0": "e"},
    "removed": {"node2": "b"},
    "replaced": {"node1": "e", "node2": "b"},
}


@pytest.mark.parametrize(
    ("file", "change"),
    [("prod/hosts.yml", change) for change in CHANGES]
    + [("clone/prod/hosts.yml", change) for change in CHANGES if change != "replaced"],
)
def test_hosts_come_and_go_with_no_question(room, file, change):
    before = room.ids("b"), room.key("b")
    plan = room.deploy(file, CHANGES[change])
    assert (room.ids(CHANGES[change].values()), key_file(plan).read_text()) == before


@pytest.mark.parametrize("change", ["renamed", "reordered", "added", "removed"])
def test_also_in_the_run_that_gives_the_id(room, change):
    room.age()
    assert room.deploy("prod/hosts.yml", CHANGES[change])["hosts"]["node2"]["index"] == 3


@BOTH_AGES
def test_a_copy_with_no_credentials_fetches_the_key_and_leaves_the_map(room, has_id):
    room.age(has_id=has_id)
    plan = room.deploy("far/copy/any.yml", PROD)
    assert (key_file(plan), key_file(plan).read_text()) == (room.folder / "far/copy/credentials/llm.key", room.key("a"))
    assert ("membership" in plan["hosts"]["node1"]["todo"]) is not has_id
    assert todo_of(room.plan("prod/hosts.yml", PROD)) == {}


def test_a_moved_inventory_keeps_its_credentials(room):
    (room.folder / "prod").rename(room.folder / "live")
    assert todo_of(room.plan("live/hosts.yml", PROD)) == {}


@BOTH_AGES
def test_renaming_every_host_in_a_copy_is_refused_until_they_are_named(room, has_id):
    room.age(has_id=has_id)
    renamed, key = {"gpu1": "a", "gpu2": "b"}, room.key("a")
    assert "`-e rackrail_adopt=gpu1,gpu2`. It keeps its keys" in refused(room.plan, "far/copy/hosts.yml", renamed)
    room.deploy("far/copy/hosts.yml", renamed, adopt="gpu1,gpu2")
    assert (room.cluster.adopted, room.key("a")) == ((), key)


def test_the_inventory_that_deployed_them_renames_them_all_unasked(room):
    assert room.plan("prod/hosts.yml", {"y": "a", "x": "b"})["hosts"]["y"]["index"] == 2


@pytest.mark.parametrize("machines", ["a", "ab"])
def test_wiped_nodes_get_their_key_back_even_if_the_first_run_fails(room, machines):
    key = room.key("a")
    room.wipe(machines)
    room.deploy("prod/hosts.yml", PROD, serves=False)
    room.deploy("prod/hosts.yml", PROD)
    assert (room.key("a"), len(room.ids("ab"))) == (key, 1)


def test_nodes_that_were_reinstalled_and_deployed_from_elsewhere_are_taken_as_they_are(room):
    room.wipe("ab")
    room.deploy("far/copy/hosts.yml", PROD)
    key = room.key("a")
    assert key_file(room.deploy("prod/hosts.yml", PROD)).read_text() == key


def test_a_service_that_moves_to_another_node_keeps_its_key(room):
    key = room.key("a")
    room.deploy("prod/hosts.yml", {**PROD, "node3": "e"}, services={"llm": service(hosts="node3")})
    assert room.key("e") == key


@pytest.mark.parametrize("wiped_before", ["", "ab"])
def test_a_removed_service_gets_a_new_key(room, wiped_before):
    room.wipe(wiped_before)
    room.deploy("prod/hosts.yml", PROD)
    key = room.key("a")
    room.remove("ab")
    assert key_file(room.deploy("prod/hosts.yml", PROD)).read_text() == room.key("a") != key


@BOTH_AGES
@pytest.mark.parametrize("hosts", [{"stg1": "b"}, {"node2": "b"}, {**STAGING, "stg3": "b"}], ids=str)
def test_an_adopted_node_brings_nothing_with_it(room, has_id, hosts):
    if len(hosts) > 1:
        room.deploy("staging/hosts.yml", STAGING)
    room.age(has_id=has_id)
    host = list(hosts)[-1]
    assert "Only `rackrail deploy`" in refused(room.plan, "staging/hosts.yml", hosts, adopt=[host], adopts=False)
    plan = room.deploy("staging/hosts.yml", hosts, adopt=[host])
    assert "services are taken off it" in adoption_notices(room.cluster, room.seen)[0]
    assert (set(plan["work"]["shared"]["membership"]["hosts"]), plan["hosts"][host]["index"]) == (
        set(hosts),
        len(hosts) + 1,
    )
    assert room.key("b") != room.key("a")
    assert todo_of(room.plan("staging/hosts.yml", hosts, adopt=[host])) == {}
    assert "nothing to adopt" in adoption_notices(room.cluster, room.seen)[0]
    assert blamed(refused(room.plan, "prod/hosts.yml", PROD)) == ["node2"]


def test_the_port_of_an_adopted_nodes_old_door_counts_as_free(room):
    room.machines["a"]["network"]["listening_ports"] += [8000, 20000]
    assert room.plan("staging/hosts.yml", {"stg1": "a"}, adopt="stg1")["notices"] == []


def test_a_mistyped_name_to_adopt_is_refused(room):
    assert "Did you mean node1?" in refused(room.plan, "prod/hosts.yml", PROD, adopt="nodes1")


@BOTH_AGES
@pytest.mark.parametrize("hosts", [STAGING, TWINS], ids=["other names", "the same names"])
@pytest.mark.parametrize(
    ("form", "expected"),
    [("beside", "prod/credentials/staging"), ("one path", "prod/credentials/staging"), ("cp", "staging/credentials")],
)
def test_a_second_inventory_gets_its_own_key_and_file(room, has_id, hosts, form, expected):
    room.age(has_id=has_id)
    settings = {"credentials_path": str(room.folder / "prod/credentials")} if form == "one path" else {}
    file = "prod/staging.yml" if form == "beside" else "staging/hosts.yml"
    if form == "cp":
        shutil.copytree(room.folder / "prod", room.folder / "staging")
    staging = key_file(room.deploy(file, hosts, **settings))
    prod = key_file(room.deploy("prod/hosts.yml", PROD, **settings))
    assert (prod, staging) == (room.folder / "prod/credentials/llm.key", room.folder / expected / "llm.key")
    assert prod.read_text() == room.key("a") != room.key("c") == staging.read_text()
    assert todo_of(room.plan(file, hosts, **settings)) == {}
    assert shared_secret_notices(room.cluster, room.seen) == []


def test_a_copied_password_or_token_is_set_aside(room):
    for name in ("open-webui.password", "llm.ray-token", "later.key"):
        (room.folder / "prod/credentials" / name).write_text(name)
    shutil.copytree(room.folder / "prod", room.folder / "staging")
    room.deploy("staging/hosts.yml", STAGING)
    assert [file.name for file in (room.folder / "staging/credentials").glob("[!.]*")] == ["llm.key"]


@pytest.mark.parametrize("file", ["prod/staging.yml", "staging/hosts.yml"])
def test_a_key_that_the_first_release_gave_to_two_clusters_is_reported(room, file):
    room.deploy(file, STAGING)
    shutil.rmtree(room.cluster.credentials_path)
    for machine in "cd":
        room.machines[machine]["doors"]["llm"]["key"] = digest(room.key("a"))
    room.age()
    room.deploy("prod/hosts.yml", PROD)
    for inventory, hosts, other in ((file, STAGING, "prod/hosts.yml"), ("prod/hosts.yml", PROD, file)):
        room.deploy(inventory, hosts)
        (notice,) = shared_secret_notices(room.cluster, room.seen)
        assert f"The key of llm is also that of the cluster of {room.folder / other}. Rotate it" in notice


def test_of_two_first_runs_at_once_only_one_gets_the_folder(tmp_path):
    room = Room(tmp_path)
    room.plan("staging.yml", STAGING)
    late = room.cluster, room.seen, room.copies
    room.deploy("prod.yml", PROD)
    assert not claim(*late)
    assert json.loads((tmp_path / "credentials/.cluster.json").read_text())["cluster"] in room.ids("a")


def test_a_deployed_inventory_that_is_given_all_of_anothers_addresses_is_refused(room):
    room.deploy("far/staging/hosts.yml", TWINS)
    assert blamed(refused(room.plan, "far/staging/hosts.yml", PROD)) == ["node1", "node2"]


def test_the_inventory_next_door_does_not_get_a_cluster_of_one_node(tmp_path):
    room = Room(tmp_path)
    room.deploy("prod/hosts.yml", {"node1": "a"})
    assert "That cluster's inventory is" in refused(room.plan, "staging/hosts.yml", {"node1": "a"})


def test_a_file_of_the_same_name_with_one_wrong_address_is_no_clone(room):
    assert "with only the hosts that it had" in refused(room.plan, "other/prod/hosts.yml", CHANGES["replaced"])
    room.deploy("other/prod/hosts.yml", CHANGES["removed"])
    room.deploy("other/prod/hosts.yml", CHANGES["replaced"])
    assert room.ids("e") == room.ids("b")
