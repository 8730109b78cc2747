import html.parser
import json

import pytest
from clusters import offline, service
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.rackrail.vllm.plugins.plugin_utils.base.tables import table
from rackrail import InputError
from rackrail.bench import figures, loads, words
from rackrail.bench.comparison import read_saved, regressions
from rackrail.report.page import html_page

MARKUP = '<script>alert("&")</script>'


def point(at_once=8, rate=1000.0, latency=50.0, failed=0, errors=(), lacking=0):
    load = loads.load_of(table("loads")["default"], at_once, 0)
    result = {
        "completed": load["prompts"] - failed,
        "total_output_tokens": (load["prompts"] - failed) * load["output_tokens"] - lacking,
        "duration": 1,
        "output_throughput": rate,
        "max_output_tokens_per_s": 2 * rate,
    }
    result |= {f"p{percentile}_{name}_ms": latency for percentile in (50, 90, 99) for name in ("ttft", "tpot")}
    return figures.point_of(load, result, errors)


def benchmark(*points, **more):
    blank = {"format": 1, "ok": True, "service": "llm", "nodes": 2, "reference": None, "target": {}, "highest": None}
    return {**blank, "task": "generate", "points": list(points), "regressions": [], **more}


def test_the_preset_is_the_guides_benchmark_and_its_figure_is_called_amds():
    preset = table("loads")["amd-decode"]
    flags = figures.flags_of(loads.load_of(preset, *preset["concurrency"], 0), "deepseek")
    guide = "max-concurrency=3072 num-prompts=6144 served-model-name=deepseek ignore-eos dataset-name=random seed=2025"
    assert {f"--{flag}" for flag in f"{guide} random-input-len=2048 random-output-len=1024".split()} <= set(flags)
    ours, theirs = words.conclusions(benchmark(point(), reference=preset["reference"]))
    assert ours == "For each node: 500 output tokens/s sustained, and 1,000 in the best second."
    assert (theirs.startswith("AMD's figure"), "12,400" in theirs) == (True, True)


@given(st.integers(0, 20000))
def test_the_search_ends_near_the_limit_in_few_tries(limit):
    tried = []
    figures.search(lambda at_once: tried.append(at_once) or at_once <= limit)
    best = max((concurrency for concurrency in tried if concurrency <= limit), default=0)
    assert min(limit, figures.MOST_AT_ONCE) <= best * 1.125
    assert len(tried) == len(set(tried)) <= 14


def test_a_failed_request_is_told_and_meets_no_target():
    failing = point(failed=32, errors=["Bad Request"] * 2)
    assert (failing["ttft_ms"], figures.meets(failing, {"ttft_ms": 9999})) == ({}, False)
    assert words.complaints(benchmark(failing)) == ["At concurrency 8, 32 of 32 requests failed: Bad Request."]


def test_answers_that_are_cut_short_have_failed():
    cut = point(lacking=257)
    assert (cut["completed"], cut["failed"], cut["errors"]) == (30, 2, ["answers were cut short, by 257 tokens in all"])


def test_of_the_clients_traceback_the_error_is_kept():
    log = "Error 0: Traceback (most recent call last):\n  File a\n    b()\nOSError: reset\n\nError 1: Bad Request\n==="
    assert figures.errors_in(log.splitlines()) == ["OSError: reset", "Bad Request"]


def test_only_what_is_worse_beyond_the_tolerance_is_a_regression():
    assert regressions([point()] * 2, [point(rate=901, latency=54), point(rate=5000, latency=1)], 0.1, "generate") == []
    assert [
        regression.partition(" from")[0]
        for regression in regressions([point()], [point(rate=899, latency=56)], 0.1, "generate")
    ] == [
        "At concurrency 8, output fell",
        "At concurrency 8, the p99 of TTFT rose",
        "At concurrency 8, the p99 of TPOT rose",
    ]


@pytest.mark.parametrize(
    ("text", "why"),
    [("{", "Cannot read"), ("[]", "Cannot read"), ('{"format": 2}', "newer"), (json.dumps(benchmark({})), "lacks")],
)
def test_a_file_that_is_no_saved_result_is_refused(tmp_path, text, why):
    (tmp_path / "saved.json").write_text(text)
    with pytest.raises(InputError, match=why):
        read_saved(tmp_path / "saved.json")


class Read(html.parser.HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(page)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize("has_plan", [True, False])
def test_the_page_keeps_text_as_text_and_loads_nothing(has_plan):
    finding = {"check": "kernel_log", "status": "fail", "expected": None, "found": MARKUP, "fix": None, "waived": False}
    port = {"rail": 0, "interface": "eth2", "device": None, "rate_gbps": 400, "gbps": 100.0, "proven": True}
    blamed = {"status": "fail", "message": MARKUP, "culprits": [{"host": MARKUP, "rail": 0}]}
    health = {
        "ok": False,
        "hosts": {MARKUP: {"status": "fail", "reason": None, "findings": [finding]}},
        "fabric": {"tests": {}, "findings": [blamed], "ports": {MARKUP: [port], "b": [{**port, "gbps": 390.0}]}},
    }
    plan = offline(services={"llm": service(model=f"/{MARKUP}", layout={"data": 16})}) if has_plan else MARKUP
    page = Read(html_page(plan, health, benchmark(point(1), point(failed=1, errors=[MARKUP]), point(failed=32))))
    assert page.text.count(MARKUP) == 6
    assert [tag for tag, attributes in page.tags if tag == "script" or {"src", "href"} & attributes.keys()] == []
    assert ("td", {"class": "cell fail", "style": "--shade: 0.25"}) in page.tags
    assert [tag for tag, _ in page.tags].count("circle") == 4
    assert ("rank 15" in page.text) == has_plan


def test_a_result_that_names_no_task_is_of_generation(tmp_path):
    saved = benchmark(point())
    del saved["task"]
    (tmp_path / "saved.json").write_text(json.dumps(saved))
    before = read_saved(tmp_path / "saved.json")
    assert regressions(before["points"], [point(rate=500)], 0.1, before["task"]) == [
        "At concurrency 8, output fell from 1,000 to 500 tokens/s."
    ]
