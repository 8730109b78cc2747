"""A start from another replica's compile caches, against a cold one. Inductor compiles distilgpt2 for the CPU."""

import itertools
import time

from nodes import NODES

from rackrail import Cluster


def test_a_start_on_a_node_that_is_new_to_the_service(lab, record):
    for node in NODES:
        lab.sh(node, "apt-get update && apt-get install --yes --no-install-recommends g++ python3-dev")
    # The lab's image has no compiler, and no headers of PyTorch.
    engine, args = lab.variables["lab_engine_venv"], {**lab.variables["lab_args"], "compilation-config": None}
    service = {"model": "distilbert/distilgpt2", "engine": engine, "args": args, "replicas": 2, "proof": False}
    tasks = []

    def note_task(event):
        if event.kind == "started":
            tasks.append((event.text, time.monotonic()))

    Cluster(lab.inventory, variables={"rackrail_services": {"llm": service}}, on_event=note_task).deploy()
    spans = itertools.pairwise(tasks)
    waits = [(name, end - start) for (name, start), (__, end) in spans]
    cold, warm = (seconds for name, seconds in waits if "wait for correct answers" in name)
    copying = sum(seconds for name, seconds in waits if "compile caches" in name or "Withdraw the offer" in name)
    detail = f"{warm:.0f} s and {copying:.1f} s of copying, {cold:.0f} s"
    record("start on a new node / a cold start", (warm + copying) / cold, detail, most=0.7)
