"""`rackrail recipes` and `rackrail init --model`."""

import json
import socket

import huggingface_hub.constants
import pytest
import yaml
from catalogues import NAME, RELEASE, heron, write_catalogue
from clusters import nodes_of, offline, option
from models import BERT
from running import rackrail

from ansible_collections.rackrail.vllm.plugins.plugin_utils.settings.recipes import own_recipe, recipe_names
from rackrail import InputError, init_for_model, show_recipe

CUDA, ROCM = f"vllm/vllm-openai:v{RELEASE}", f"vllm/vllm-openai-rocm:v{RELEASE}"


@pytest.fixture(autouse=True)
def catalogue(tmp_path, monkeypatch):
    monkeypatch.delenv("RACKRAIL_RECIPES", raising=False)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    write_catalogue(tmp_path / "vllm", heron("--trust-remote-code", "--max-num-seqs", "7"))
    write_catalogue(tmp_path / "vllm", "model: [", "Acme/Broken")
    return tmp_path / "vllm"


def written(folder, **more_keys):
    """The hosts and the one service of a new inventory, and that service's plan."""
    hosts = list(yaml.safe_load((folder / "hosts.yml").read_text())["gpu_nodes"]["hosts"])
    settings = yaml.safe_load((folder / "group_vars/gpu_nodes.yml").read_text())
    ((name, service),) = settings["rackrail_services"].items()
    service |= more_keys
    plan = offline(hosts=hosts, **{key.removeprefix("rackrail_"): value for key, value in settings.items()})
    return hosts, service, plan["services"][name]


def test_recipes_lists_ours_and_the_catalogues_and_names_a_bad_file(catalogue):
    listed = json.loads(rackrail("recipes", "--catalogue", catalogue, "--json").stdout)
    assert [one["name"] for one in listed["recipes"]] == [*recipe_names(), NAME]
    assert "Broken.yaml: it is not valid YAML" in listed["notices"][0]
    assert "no folder" in rackrail("recipes", "--catalogue", catalogue / "gone", status=2).stderr


def test_recipes_shows_what_one_gives_a_service(catalogue):
    shown = rackrail("recipes", NAME, "--catalogue", catalogue, "--gpu", "H100", "--variant", "fp8").stdout
    assert all(text in shown for text in ("model: acme/Heron-9B-FP8", "max-num-seqs: 7", "wants trust-remote-code"))
    assert "--catalogue is not given" in rackrail("recipes", NAME, status=2).stderr


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("heron", NAME),
        ("herron-9b", NAME),
        ("Acme/Heron9b", NAME),
        ("llama", "llama-3-70b"),
        ("GPT-OSS-120B", "gpt-oss-120b"),
    ],
)
def test_recipes_suggests_near_names_from_both_sources(catalogue, typed, meant):
    with pytest.raises(InputError, match=f"Did you mean {meant}[?]"):
        show_recipe(typed, catalogue)


def test_a_recipe_is_shown_under_its_own_spelling(catalogue):
    assert show_recipe(NAME.lower(), catalogue)["name"] == NAME


def test_one_of_our_recipes_says_if_it_was_written_for_other_gpus():
    assert "written for MI300X, MI325X, MI355X, not H200" in show_recipe("gpt-oss-120b", gpu="h200")["notices"][0]
    assert show_recipe("gpt-oss-120b", gpu="mi300x")["notices"] == []


def test_init_writes_an_inventory_from_the_catalogue_that_ansible_plans(tmp_path, catalogue):
    # The braces must reach the planner as they are.
    folder, new = catalogue.rename(tmp_path / "{{ vllm }}"), tmp_path / "new"
    made = rackrail("init", "-i", new, "--model", "acme/Heron-9B-FP8", "--gpu", "MI300X", "--catalogue", folder)
    assert "wants trust-remote-code" in made.stdout
    plan = json.loads(rackrail("plan", "-i", new, "--offline", "--json").stdout)
    assert option(nodes_of(plan, "heron-9b-fp8")[0], "--max-num-seqs") == "7"
    assert "variant fp8" in plan["notices"][0]
    assert "both --model and --gpu" in rackrail("init", "-i", tmp_path / "other", "--model", "a/b", status=2).stderr


@pytest.mark.parametrize(
    ("model", "gpu", "recipe", "image", "nodes"),
    [
        ("org/unheard-of", "H200", None, CUDA, 1),
        ("/data/unheard.r2", "mi355x", None, ROCM, 1),
        ("openai/gpt-oss-120b", "MI300X", "gpt-oss-120b", "vllm/vllm-openai-rocm:v0.32.0", 1),
        ("openai/gpt-oss-120b", "H100", "gpt-oss-120b", CUDA, 1),
        ("deepseek-ai/DeepSeek-R1", "MI300X", "deepseek-r1-pd", "vllm/vllm-openai-rocm:v0.35.0", 4),
        ("deepseek-ai/DeepSeek-R1", "H200", None, CUDA, 1),
        ("acme/Heron-9B", "H200", {"name": NAME, "variant": "default"}, CUDA, 1),
    ],
)
def test_init_takes_a_recipe_only_where_it_suits_the_gpus(tmp_path, model, gpu, recipe, image, nodes):
    init_for_model(tmp_path / "new", model=model, gpu=gpu, catalogue=tmp_path / "vllm")
    hosts, service, planned = written(tmp_path / "new")
    assert (service.get("recipe"), planned["engine"]["image"], len(hosts)) == (recipe, image, nodes)


def test_init_fills_the_hosts_with_a_recipe_of_the_catalogue(tmp_path, catalogue):
    init_for_model(tmp_path / "new", ["a", "b", "c"], model="acme/Heron-9B", gpu="H100", catalogue=catalogue)
    assert len(written(tmp_path / "new")[2]["replicas"]) == 3


@pytest.fixture
def large_model(tmp_path):
    (tmp_path / "large").mkdir()
    (tmp_path / "large/config.json").write_text(json.dumps(own_recipe("deepseek-r1-ray").keys["model_config"]))
    return str(tmp_path / "large")


@pytest.mark.parametrize(
    ("hosts", "gpu", "nodes"), [([], "H100", 2), ([], "MI300X", 1), (list("abc"), "H100", 3), (list("abc"), "H200", 3)]
)
def test_init_writes_as_many_hosts_as_a_model_with_no_recipe_needs(tmp_path, large_model, hosts, gpu, nodes):
    made = init_for_model(tmp_path / "new", hosts, model=large_model, gpu=gpu)
    assert len(written(tmp_path / "new", model_config=large_model)[0]) == nodes
    assert "not been checked" not in " ".join(made["cautions"])


def test_init_writes_an_embedders_task_so_that_an_offline_plan_gives_it_one_gpu(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps({**BERT, "architectures": ["BertModel"]}))
    init_for_model(tmp_path / "new", model=str(tmp_path), gpu="H100")
    __, service, planned = written(tmp_path / "new")
    assert (service["task"], planned["layout"]["tensor"]) == ("embed", 1)


def test_init_refuses_hosts_that_cannot_hold_the_model(tmp_path, large_model):
    with pytest.raises(InputError, match="2 nodes of 8 would"):
        init_for_model(tmp_path / "new", ["a"], model=large_model, gpu="H100")
    assert not (tmp_path / "new").exists()


def test_init_sizes_one_of_our_recipes_on_other_gpus(tmp_path):
    init_for_model(tmp_path / "new", model="meta-llama/Meta-Llama-3-70B-Instruct", gpu="L40", gpus_per_node=2)
    assert len(written(tmp_path / "new")[0]) == 2


@pytest.mark.parametrize("model", ["org/model", "/only/on/the/nodes", "s3://bucket/model"])
def test_init_goes_on_without_the_models_config(tmp_path, model):
    assert "size has not been checked" in " ".join(
        init_for_model(tmp_path / "new", model=model, gpu="H100")["cautions"]
    )
    assert written(tmp_path / "new")[1]["model"] == model


def test_init_does_not_wait_long_for_a_hub_that_is_silent(tmp_path, monkeypatch):
    monkeypatch.delenv("HF_HUB_OFFLINE")
    with socket.create_server(("127.0.0.1", 0)) as hub:
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{hub.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        made = rackrail("init", "-i", tmp_path / "new", "--model", "org/model", "--gpu", "H100")
    assert "size has not been checked" in made.stdout


def test_init_suggests_a_model_whose_name_is_near(tmp_path, catalogue):
    for typed, meant in (("Heron-9B", NAME), ("gpt-oss-120b", "openai/gpt-oss-120b")):
        made = init_for_model(tmp_path / typed, model=typed, gpu="H100", catalogue=catalogue)
        assert f"Did you mean {meant}?" in made["cautions"][0]


def test_init_suggests_a_gpu_whose_name_is_near(tmp_path):
    assert "Did you mean A100-80?" in init_for_model(tmp_path / "new", model="a/b", gpu="A100")["cautions"][1]


def test_ansible_runs_no_template_from_a_recipe(tmp_path, catalogue):
    template = f"{{{{ lookup('ansible.builtin.pipe', 'touch {tmp_path}/ran') }}}}"
    recipe = heron("--dtype", template, model={"base_env": {"OMP_NUM_THREADS": template}}, features={template: {}})
    recipe["variants"][template] = {"model_id": "acme/Other"}
    write_catalogue(catalogue, recipe)
    init_for_model(tmp_path / "new", model="acme/Other", gpu="H100", catalogue=catalogue)
    assert template in rackrail("plan", "-i", tmp_path / "new", "--offline", "--details").stdout
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("model", "gpu", "message"),
    [
        ("a/../b", "H200", "is not a Hub id"),
        ("acme/Heron-9B", "MI325X", "does not run on mi325x"),
        ("acme/Broken", "H200", "not valid YAML"),
        ("a/b", "{{ x }}", "is not a GPU's name"),
    ],
)
def test_init_writes_nothing_for_bad_input(tmp_path, catalogue, model, gpu, message):
    with pytest.raises(InputError, match=message):
        init_for_model(tmp_path / "new", model=model, gpu=gpu, catalogue=catalogue)
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize("name", sorted(set(recipe_names()) - {"llama-3-70b", "gemma-3-27b"}))
def test_our_recipes_have_parsers_that_null_takes_away(name):
    recipe, off = own_recipe(name), dict.fromkeys(("reasoning-parser", "tool-call-parser", "enable-auto-tool-choice"))

    def parser_flags(args):
        hosts, services = [f"gpu{number}" for number in range(recipe.nodes)], {"llm": {"recipe": name, "args": args}}
        plan = offline(hosts=hosts, gpu_count=recipe.gpus_per_node, services=services)
        return {f"--{flag}" for flag in off}.intersection(nodes_of(plan)[0]["argv"])

    assert parser_flags({})
    assert not parser_flags(off)


def test_a_chat_template_in_the_inventorys_folder_is_not_read_as_hosts(tmp_path):
    rackrail("init", "-i", tmp_path / "new", "--model", "org/model", "--gpu", "H100")
    (tmp_path / "new/it.jinja").write_text("{% for message in messages %}{{ message.content }}{% endfor %}")
    services = {"llm": {"model": "org/model", "engine": {"image": CUDA}, "args": {"chat-template": "it.jinja"}}}
    done = rackrail(
        "plan", "--offline", "--json", "-i", tmp_path / "new", "-e", json.dumps({"rackrail_services": services})
    )
    assert option(nodes_of(json.loads(done.stdout))[0], "--chat-template").startswith("{% for message")
