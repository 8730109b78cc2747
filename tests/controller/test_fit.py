import json

import yaml
from running import ROOT, rackrail, rackrail_json

R1 = yaml.safe_load((ROOT / "plugins/plugin_utils/recipes/deepseek-r1-ray.yml").read_text())["model_config"]


def test_the_exit_status_tells_fits_from_does_not_from_bad_input(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps(R1))
    cluster = ("--nodes", "2", "--gpus-per-node", "8")
    found = rackrail_json("fit", tmp_path, "--gpu", "MI300X", *cluster)
    assert (found["fits"], found["kv_bytes_per_token"], found["problems"]) == (True, 35712, [])
    assert found["layout"] == {"tensor": 8, "pipeline": 2, "data": 1, "expert": False}
    refusal = rackrail("fit", tmp_path, "--gpu", "L40", *cluster, "--gpu-memory-utilization", "0.9", status=1).stdout
    assert "40.2 GiB of weights in 40.0 GiB" in refusal
    assert rackrail_json("fit", tmp_path, "--gpu", "B200", "--max-loras", "1")["memory_gib"] == 178.35
    assert "Did you mean MI300X?" in rackrail_json("fit", tmp_path, "--gpu", "MI300", status=2)["error"]
    assert rackrail("fit", tmp_path, "--gpu", "L40", "--max-model-len", "big", status=2).stderr.startswith(
        "--max-model-len: 'big' is not a size"
    )


def test_a_hub_id_brings_the_config_and_the_files_size():
    found = rackrail_json("fit", "HuggingFaceTB/SmolLM2-135M-Instruct", "--gpu", "H100", "--tensor", "1")
    assert (found["weights_gib"], found["kv_bytes_per_token"]) == (round(269060552 / 2**30, 2), 23040)
