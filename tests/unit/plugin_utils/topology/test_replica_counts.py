"""How many replicas a service gets, which hosts stay free, and which GPUs are shared."""

import json

import pytest
from clusters import MODEL_PATH, Site, model, offline, option, refused, releases_started, service, steps_of, todo_of
from hypothesis import assume, given
from hypothesis import strategies as st
from models import BERT, LLAMA_8B, LLAMA_70B, R1, WHISPER

from ansible_collections.rackrail.vllm.plugins.plugin_utils.rollout import steps

EIGHT = [f"gpu0{number}" for number in range(1, 9)]


def places(plan, name="llm"):
    replicas = plan["services"][name]["replicas"]
    return [" ".join(f"{node['host']}:{''.join(map(str, node['gpus']))}" for node in r["nodes"]) for r in replicas]


def planned(config, gpu, count, **keys):
    return offline(hosts=EIGHT[:count], gpu_model=gpu, services={"llm": service(model_config=config, **keys)})


@pytest.mark.parametrize(
    ("config", "gpu", "count", "keys", "replicas", "layout"),
    [
        (R1, "MI300X", 8, {}, 8, (8, 1)),
        (R1, "MI300X", 8, {"replicas": 1}, 1, (8, 1)),
        (R1, "H100", 5, {}, 2, (8, 2)),
        (LLAMA_8B, "H100", 2, {}, 16, (1, 1)),
        (LLAMA_70B, "H100", 1, {}, 2, (4, 1)),
        (LLAMA_70B, "H100", 2, {"goal": "latency"}, 2, (8, 1)),
        (LLAMA_8B, "H100", 2, {"gpus_per_node": 2}, 2, (2, 1)),
        (LLAMA_8B, "H100", 2, {"layout": {"tensor": 2}}, 1, (2, 1)),
        (LLAMA_8B, "H100", 2, {"layout": {"tensor": 2}, "replicas": "auto"}, 8, (2, 1)),
        (LLAMA_8B, "H100", 1, {"env": {"CUDA_VISIBLE_DEVICES": "0,1,2,3,4,5,6,7"}}, 1, (8, 1)),
        (BERT, "H100", 2, {}, 2, (1, 1)),
    ],
)
def test_the_smallest_replica_that_serves_well_fills_the_hosts(config, gpu, count, keys, replicas, layout):
    shown = planned(config, gpu, count, **keys)["services"]["llm"]
    assert (len(shown["replicas"]), shown["layout"]["tensor"], shown["layout"]["pipeline"]) == (replicas, *layout)


def test_hosts_that_are_left_over_stay_free_and_another_service_can_take_them():
    plan = planned(R1, "MI300X", 4, replicas=3)
    assert places(plan) == [f"gpu0{number}:01234567" for number in (1, 2, 3)]
    assert "services.llm: it has no replica on gpu04." in plan["notices"]
    services = {"big": service(layout={"tensor": 8}), "llm": service(model_config=LLAMA_70B, port=8001)}
    plan = offline(gpu_model="H100", services=services)
    assert (places(plan, "big"), places(plan)) == (["gpu01:01234567"], ["gpu02:0123", "gpu02:4567"])


def site_with(configs, hosts=("gpu01", "gpu02")):
    site = Site(hosts)
    for facts in site.facts.values():
        for gpu in facts["hardware"]["gpus"]:
            gpu.update(architecture="gfx942", memory_bytes=192 * 2**30)
        for path, config in configs.items():
            facts["models"][path] = model(config=json.dumps(config))
    return site


def test_a_service_that_serves_keeps_its_size_until_it_is_told_otherwise():
    site = site_with({MODEL_PATH: R1})
    site.deploy(services={"llm": service(layout={"tensor": 8, "pipeline": 2})})
    plan = site.plan()
    assert (todo_of(plan), len(places(plan))) == ({}, 1)
    assert any("`replicas: auto` restarts it as smaller replicas" in notice for notice in plan["notices"])
    assert places(site.plan(services={"llm": service(replicas="auto")})) == ["gpu01:01234567", "gpu02:01234567"]


def test_a_new_host_gets_a_replica_and_restarts_none():
    site = site_with({MODEL_PATH: R1}, EIGHT[:3])
    site.deploy(services={"llm": service(hosts="gpu02,gpu03")})
    assert list(releases_started(site.plan())) == ["llm.r3"]


@pytest.mark.parametrize("is_downloaded", [False, True])
def test_an_embedder_joins_a_full_node_and_restarts_nothing(is_downloaded):
    site = site_with({MODEL_PATH: LLAMA_70B, "/srv/rackrail/models/org/bert": BERT}, ["gpu01"])
    site.deploy()
    if not is_downloaded:
        site.facts["gpu01"]["models"]["/srv/rackrail/models/org/bert"] = model(missing=["config.json"])
    plan = site.plan(services={"llm": service(), "embed": service(model="org/bert", port=8001)})
    assert (list(releases_started(plan)), plan["services"]["llm"]["change"]) == (["embed"], "none")


def test_small_services_take_the_share_that_they_need_of_different_gpus():
    services = {"llm": service(model_config=LLAMA_70B, layout={"tensor": 8})}
    services |= {"embed": service(model_config=BERT, port=8001), "speech": service(model_config=WHISPER, port=8002)}
    plan = offline(hosts=["gpu01"], gpu_model="MI300X", services=services)
    assert [places(plan, name) for name in services] == [["gpu01:01234567"], ["gpu01:0"], ["gpu01:1"]]
    nodes = [shown["replicas"][0]["nodes"][0] for shown in plan["services"].values()]
    assert sorted(float(option(node, "--gpu-memory-utilization")) <= 0.07 for node in nodes) == [False, True, True]


def test_one_gpu_is_shared_while_the_shares_fit():
    def sharing(first, second):
        services = {
            name: service(port=port, args={"gpu-memory-utilization": share})
            for name, port, share in (("a", 8000, first), ("b", 8001, second))
        }
        return offline(hosts=["gpu01"], gpu_count=1, services=services)

    assert places(sharing(0.8, 0.15), "b") == ["gpu01:0"]
    assert "must add up to 0.97 at most, but the values are 0.8 and 0.3" in refused(sharing, 0.8, 0.3)


def test_a_parked_service_stops_before_another_takes_its_gpus_and_keeps_its_releases():
    site, whole = Site(["gpu01"]), {"layout": {"tensor": 8}}
    site.deploy(services={"llm": service(**whole)})
    services = {"llm": service(replicas=0, **whole), "new": service(port=8001, **whole)}
    plan = site.deploy(services=services)
    (parking,) = steps_of(plan, steps.Withdraw)
    assert (plan.steps[0], parking.state, plan["services"]["llm"]["replicas"]) == (parking, "stopped", [])
    assert todo_of(site.plan(services=services)) == {}
    plan = site.plan(services={"llm": service(**whole), "new": service(port=8001, replicas=0, **whole)})
    assert releases_started(plan) == {"llm": 1}


def test_services_on_one_port_are_each_told_of_another():
    services = {name: service(gpus_per_node=2) for name in "abc"}
    message = refused(offline, hosts=["gpu01"], services=services)
    assert (message.count("Use 8001."), message.count("Use 8002.")) == (1, 1)


def test_a_place_that_was_planned_before_the_config_came_is_not_kept():
    site = site_with({})
    for facts in site.facts.values():
        facts["models"][MODEL_PATH] = model(missing=["config.json"])
    site.prepare(site.plan()["work"])
    assert site.facts["gpu01"]["membership"]["services"] == {}
    for facts in site.facts.values():
        facts["models"][MODEL_PATH] = model(config=json.dumps(R1))
    assert (len(places(site.deploy())), todo_of(site.plan())) == (2, {})


def test_a_wide_replica_is_kept_beside_a_service_on_one_of_its_hosts():
    site, other = site_with({MODEL_PATH: LLAMA_8B}), service(hosts="gpu02", gpus_per_node=4, port=8001)
    site.deploy(services={"llm": service(layout={"tensor": 4, "data": 2}, gpus_per_node=4), "b": other})
    assert releases_started(site.plan(services={"llm": service(), "b": other})) == {}


@pytest.mark.parametrize("is_replaced", [False, True])
def test_a_small_service_stays_small_while_its_model_is_out_of_sight(is_replaced):
    site = site_with({MODEL_PATH: R1, "/srv/rackrail/models/org/bert": BERT})
    services = {"llm": service(), "embed": service(model="org/bert", hosts="gpu02", port=8001)}
    before = site.deploy(services=services)
    if is_replaced:
        site.facts["gpu02"]["models"]["/srv/rackrail/models/org/next"] = model(missing=["config.json"])
        services["embed"]["model"] = "org/next"
    plan = site.plan(limit=None if is_replaced else ["gpu01"], services=services)
    assert [places(plan, name) for name in services] == [places(before, name) for name in services]
    assert not steps_of(plan, steps.Block)


def test_a_service_that_gives_up_memory_goes_before_the_one_that_takes_it():
    def sharing(**shares):
        return {
            name: service(gpus_per_node=8, port=8000 + ord(name), args={"gpu-memory-utilization": share})
            for name, share in shares.items()
        }

    site = Site(["gpu01"])
    site.deploy(services=sharing(b=0.4, c=0.5))
    assert list(releases_started(site.deploy(services=sharing(a=0.4, b=0.4, c=0.1)))) == ["c", "a"]


def test_a_fixed_kv_cache_counts_in_a_share():
    args = {"a": {"gpu-memory-utilization": 0.3, "kv-cache-memory-bytes": "50G"}, "b": {"gpu-memory-utilization": 0.6}}
    services = {name: service(model_config=LLAMA_8B, port=8000 + ord(name), args=args[name]) for name in args}
    assert "it needs 1 GPUs" in refused(offline, hosts=["gpu01"], gpu_model="H100", gpu_count=1, services=services)


def test_a_trial_runs_on_the_gpus_that_the_service_has():
    site, services = site_with({MODEL_PATH: LLAMA_8B}), {"llm": service(gpus_per_node=4)}
    before = site.deploy(services=services)
    trial = {"service": "llm", "layout": {"tensor": 2, "data": 2}}
    assert places(site.plan(services=services, trial=trial)) == places(before)


def test_a_model_that_needs_a_whole_node_takes_its_part_of_the_nodes():
    site = site_with({MODEL_PATH: R1, "/srv/rackrail/models/org/8b": LLAMA_8B}, EIGHT[:4])
    for facts in site.facts.values():
        for gpu in facts["hardware"]["gpus"]:
            gpu["memory_bytes"] = 141 * 2**30
    services = {"a": service(model="org/8b", port=8001), "llm": service()}
    plan = site.deploy(services=services)
    assert (places(plan), len(places(plan, "a"))) == (["gpu01:01234567", "gpu03:01234567"], 16)
    assert todo_of(site.plan(services=services)) == {}


def test_a_model_that_finds_no_room_is_told_who_has_the_gpus():
    services = {"a": service(model_config=LLAMA_8B, port=8001), "llm": service(model_config=R1)}
    assert "other GPUs go to a" in refused(offline, hosts=["gpu01"], gpu_model="H100", services=services)
    services |= {"a": service(layout={"tensor": 4}, port=8001), "b": service(layout={"tensor": 2}, port=8002)}
    assert "but a, b have 6 of the 8" in refused(offline, hosts=["gpu01"], gpu_model="H200", services=services)


def test_the_largest_layout_is_placed_first_whatever_its_name():
    tensors = {"a": 4, "b": 4, "llm": 8}
    plan = offline(
        services={name: service(layout={"tensor": tensors[name]}, port=8000 + ord(name[0])) for name in tensors}
    )
    assert [places(plan, name) for name in tensors] == [["gpu02:0123"], ["gpu02:4567"], ["gpu01:01234567"]]


@pytest.mark.parametrize("replicas", [1, "auto"])
def test_a_service_with_one_host_is_placed_before_a_larger_one_with_a_choice(replicas):
    narrow = service(layout={"tensor": 4}, hosts="gpu01", port=8001, replicas=replicas)
    plan = offline(services={"narrow": narrow, "llm": service(layout={"tensor": 8}, replicas=replicas)})
    assert (places(plan, "narrow")[0], places(plan)) == ("gpu01:0123", ["gpu02:01234567"])


def filling(tensors):
    return {
        f"s{number}": service(layout={"tensor": tensor}, replicas="auto", port=8000 + number)
        for number, tensor in enumerate(tensors)
    }


@pytest.mark.parametrize(
    ("nodes", "tensors", "counts"),
    [
        (2, [8, 8], [1, 1]),
        (3, [8, 8, 8], [1, 1, 1]),
        (6, [8, 8, 8], [2, 2, 2]),
        (1, [1, 1, 4], [2, 2, 1]),
        (2, [2, 8], [4, 1]),
        (4, [16, 8], [1, 2]),
        (2, [2, 2], [4, 4]),
    ],
)
def test_services_that_fill_their_hosts_with_a_layout_get_an_equal_part(nodes, tensors, counts):
    plan = offline(hosts=EIGHT[:nodes], services=filling(tensors))
    assert [len(shown["replicas"]) for shown in plan["services"].values()] == counts


@given(st.integers(1, 6), st.lists(st.sampled_from([1, 2, 4, 8, 16]), min_size=2, max_size=5))
def test_layouts_that_fit_together_each_get_a_replica_on_the_fewest_nodes_and_stay_there(nodes, tensors):
    assume(sum(tensors) <= 8 * nodes)
    site = Site(EIGHT[:nodes])
    plan = site.deploy(services=filling(tensors))
    for shown, tensor in zip(plan["services"].values(), tensors, strict=True):
        assert {len(replica["nodes"]) for replica in shown["replicas"]} == {-(-tensor // 8)}
    assert todo_of(site.plan(services=filling(tensors))) == {}


def beside_fixed(tensors, llm):
    fixed = {
        f"s{number}": service(layout={"tensor": tensor}, port=8001 + number) for number, tensor in enumerate(tensors)
    }
    return {**fixed, "llm": llm}


@pytest.mark.parametrize("llm", [service(layout={"tensor": 8}, replicas="auto"), service(model_config=R1)])
def test_fixed_services_share_a_node_when_one_that_fills_its_hosts_needs_a_whole_one(llm):
    plan = offline(gpu_model="H200", services=beside_fixed([4, 4], llm))
    assert [places(plan, name) for name in ("s0", "s1", "llm")] == [["gpu01:0123"], ["gpu01:4567"], ["gpu02:01234567"]]


def test_fixed_services_spread_out_when_the_one_that_fills_its_hosts_fits_beside_them():
    plan = offline(services=beside_fixed([4, 4], service(layout={"tensor": 4}, replicas="auto")))
    assert places(plan) == ["gpu01:0123", "gpu02:0123"]


@given(st.integers(2, 6), st.lists(st.sampled_from([1, 2, 4, 8]), min_size=1, max_size=5), st.sampled_from([8, 16]))
def test_a_layout_of_whole_nodes_fills_all_that_the_fixed_services_need_not_touch(nodes, tensors, tensor):
    whole = nodes - -(-sum(tensors) // 8)
    assume(whole * 8 >= tensor)
    site, services = Site(EIGHT[:nodes]), beside_fixed(tensors, service(layout={"tensor": tensor}, replicas="auto"))
    replicas = site.deploy(services=services)["services"]["llm"]["replicas"]
    assert [len(replica["nodes"]) for replica in replicas] == [tensor // 8] * (whole * 8 // tensor)
    assert todo_of(site.plan(services=services)) == {}


def test_offline_an_embedder_of_unknown_size_takes_nothing_from_its_neighbour():
    services = {"llm": service(model_config=R1), "embed": service(task="embed", port=8001)}
    plan = offline(hosts=["gpu01"], gpu_model="H200", services=services)
    assert (places(plan), places(plan, "embed")) == (["gpu01:01234567"], ["gpu01:0"])
    assert any("settled once a deployment has" in notice for notice in plan["notices"])


def test_a_key_that_was_replaced_while_parked_is_gone_before_a_replica_starts():
    site = Site(["gpu01"])
    site.deploy(services={"llm": service(api_key="the-leaked-key")})
    site.deploy(services={"llm": service(api_key="the-next-key", replicas=0)})
    plan = site.plan(services={"llm": service(api_key="the-next-key")})
    rekeying = next(step for step in steps_of(plan, steps.ConfigureDoor) if step.secrets == "given")
    assert plan.steps.index(rekeying) < plan.steps.index(steps_of(plan, steps.Start)[0])


def test_a_share_that_just_fits_takes_no_gpu_from_its_neighbour():
    embed = service(model_config=BERT, port=8001, args={"gpu-memory-utilization": 0.07})
    plan = offline(hosts=["gpu01"], gpu_model="H100", services={"llm": service(model_config=LLAMA_8B), "embed": embed})
    assert len(places(plan)) == 8
