"""What a node makes of Ray Serve's report on its applications."""

import pytest

from ansible_collections.rackrail.vllm.plugins.module_utils.engine.client import Unproven
from ansible_collections.rackrail.vllm.plugins.module_utils.ray_cluster import apps


def live(status="RUNNING", message="", **config):
    deployments = {"D": {"status": "HEALTHY" if status == "RUNNING" else "UPDATING", "message": message}}
    return {
        "a": {
            "status": status,
            "message": "",
            "deployments": deployments,
            "deployed_app_config": {"name": "a", **config},
        }
    }


def test_serves_own_defaults_are_no_difference():
    config = {"applications": [{"name": "a", "args": {}, "deployments": [{"name": "D", "num_replicas": 2}]}]}
    assert not apps.differs(live(deployments=[{"name": "D", "num_replicas": 2, "max_ongoing_requests": 5}]), config)
    assert apps.differs(live(deployments=[{"name": "D", "num_replicas": 1}]), config)
    assert apps.differs({}, config)


def test_what_an_application_waits_for_is_told_in_its_deployments_words():
    assert apps.awaited(live(), ["a"]) is None
    assert apps.awaited(live(), []) == "a is being removed"
    assert apps.awaited(live("DEPLOYING", "needs 1 GPU"), ["a"]) == "a is deploying: needs 1 GPU"
    with pytest.raises(Unproven, match=r"apps\.a: KeyError: 'x'$"):
        apps.awaited(live("DEPLOY_FAILED", "Traceback:\n  line 1\nKeyError: 'x'\nSee the logs."), ["a"])
