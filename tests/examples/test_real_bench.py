"""The engine's own benchmark on the lab's service."""

import json

import pytest
from running import rackrail_json

SHORT = ("--input-tokens=16", "--output-tokens=8")


@pytest.fixture(scope="module")
def bench(lab):
    lab.site()
    return lambda *options, status=0: rackrail_json("bench", "-i", lab.inventory, *options, status=status)


def test_a_sweep_is_saved_reported_and_compared(bench, tmp_path):
    saved, page = tmp_path / "saved.json", tmp_path / "page.html"
    result = bench(*SHORT, "-c", "1,8", "--tpot-ms=60000", f"--save={saved}", f"--report={page}")
    one, eight = result["points"]
    assert [(point["completed"], point["failed"]) for point in (one, eight)] == [(8, 0), (32, 0)]
    assert one["sustained"] == pytest.approx(8 * 8 / one["seconds"], rel=0.02)
    assert 0 < eight["ttft_ms"]["p50"] <= eight["ttft_ms"]["p99"]
    assert (result["highest"], result["nodes"], json.loads(saved.read_text())) == (8, 2, result)
    assert all(words in page.read_text() for words in ("rank 1", "eth2", "Checks that pass: ", "<circle"))

    saved.write_text(json.dumps({**result, "points": [{**one, "sustained": one["sustained"] * 100}]}))
    again = bench(f"--compare={saved}", status=1)
    assert again["regressions"][0].startswith("At concurrency 1, output fell from ")
    assert again["points"][0]["seed"] != one["seed"]


def test_requests_that_the_engine_refuses_fail_the_run(bench):
    (point,) = bench("-c", "2", "--input-tokens=600", status=1)["points"]
    assert (point["completed"], point["failed"], bool(point["errors"])) == (0, 8, True)


def test_it_trusts_the_clusters_own_authority(bench, lab):
    secure = {"rackrail_services": {"smol": {**lab.smol, "tls": "auto"}}}
    lab.site(**secure)
    try:
        (point,) = bench(*SHORT, "-c", "1", *lab.options(secure)[2:])["points"]
    finally:
        lab.site()
    assert (point["completed"], point["failed"]) == (8, 0)
