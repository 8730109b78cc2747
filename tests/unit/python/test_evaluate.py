import pytest
from made_up_model import MadeUpModel, proved, subject_of

from ansible_collections.rackrail.vllm.plugins.plugin_utils.settings.proof import ProofSettings
from rackrail.evaluate.running import _prove


@pytest.mark.parametrize(("skipped", "samples"), [([], True), (["sampling"], False), (None, False)])
def test_a_live_release_is_sampled_only_if_it_has_survived_that_before(skipped, samples):
    stored = None if skipped is None else proved(terms={"skip": skipped})
    with MadeUpModel() as model:
        release = {"number": 1, "subject": subject_of(model.traits), "proof": stored}
        release |= {"engine": None, "servers": [], "ranks_each": 1}
        status = {"task": "generate", "replicas": [{"name": "llm"}]}
        (proof,) = _prove(model.endpoint, "llm", status, [release], ProofSettings().terms(), None, print)
    assert (proof["fault"], "sampling" in proof["proved"]) == (None, samples)
    assert any(body["temperature"] for body in model.bodies) == samples
    assert ("not deployed with this check" in proof["left_out"].get("sampling", "")) != samples
