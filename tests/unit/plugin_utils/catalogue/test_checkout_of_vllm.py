"""The real catalogue, from the checkout that RACKRAIL_RECIPES names. With -s it prints the figures."""

import contextlib
import os

import pytest
from clusters import offline

from ansible_collections.rackrail.vllm.plugins.plugin_utils.base.problems import Refusal
from ansible_collections.rackrail.vllm.plugins.plugin_utils.catalogue.hardware import named_hardware
from rackrail import InputError, list_recipes, show_recipe

CHECKOUT = os.path.abspath(os.environ["RACKRAIL_RECIPES"]) if os.environ.get("RACKRAIL_RECIPES") else None  # noqa: PTH100
pytestmark = pytest.mark.skipif(not CHECKOUT, reason="RACKRAIL_RECIPES does not name a checkout of vLLM's catalogue")


def usable(gpus):
    """Without TPUs and the like."""
    for gpu in gpus:
        with contextlib.suppress(Refusal):
            named_hardware(gpu)
            yield gpu


def refusal_of(name, gpu):
    try:
        hosts = [f"gpu{number}" for number in range(show_recipe(name, CHECKOUT, gpu=gpu)["nodes"])]
        settings = {"gpu_model": gpu, "gpu_count": named_hardware(gpu).gpus, "recipes_path": CHECKOUT}
        offline(hosts=hosts, services={"llm": {"recipe": name}}, **settings)
    except (Refusal, InputError) as refused:
        return str(refused)
    return None


def test_nine_models_in_ten_plan_and_the_rest_are_refused_with_a_reason():
    listed = list_recipes(CHECKOUT)
    assert listed["notices"] == []
    models = [one for one in listed["recipes"] if one["source"] == "catalogue" and "omni" not in one["tasks"]]
    verified = {one["name"]: gpus for one in models if (gpus := list(usable(one["gpus"])))}
    # The catalogue takes a model to run on H200 unless it says otherwise.
    others = {one["name"]: ["H200"] for one in models if one["name"] not in verified}
    assert verified
    for title, group in (("on verified GPUs", verified), ("with no verified GPU, on H200", others)):
        pairs = {(name, gpu): refusal_of(name, gpu) for name, gpus in group.items() for gpu in gpus}
        refusals = {pair: reason for pair, reason in pairs.items() if reason}
        planned = {name for name, __ in pairs.keys() - refusals.keys()}
        print(f"\n{title}: {len(planned)} of {len(group)} models, {len(pairs) - len(refusals)} of {len(pairs)} pairs")
        print(*(f"{name} on {gpu}: {reason}" for (name, gpu), reason in refusals.items()), sep="\n")
        assert len(planned) >= 0.9 * len(group)
        assert len(refusals) <= 0.1 * len(pairs)
