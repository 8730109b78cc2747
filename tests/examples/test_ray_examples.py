"""The examples and the batch job, on a Ray cluster from a shared venv."""

import csv
import json
import re
import signal
import subprocess
from pathlib import Path

import pytest
from running import BIN, ROOT, eventually
from workloads import Work

EXAMPLES = ROOT / "examples"
SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CAPITALS = {"France": "Paris", "Italy": "Rome", "Japan": "Tokyo", "Germany": "Berlin"}


@pytest.fixture(scope="module")
def work(lab, engine):
    work = Work(lab, engine=engine, models=["google-t5/t5-small", SMOL])
    work.deploy()
    yield work
    work.remove("work")


@pytest.fixture(scope="module")
def tiny(lab, work):
    source = Path(__file__).with_name("tiny_models.py").read_text()
    lab.sh("node1", f"HF_HUB_OFFLINE=1 {work.keys['engine']['venv']}/bin/python - /mnt/shared/models", stdin=source)
    return "/mnt/shared/models/tiny-"


def test_translation_and_pictures_that_scale_from_zero_and_back(work, tiny):
    quick = {
        "min_replicas": 0,
        "max_replicas": 1,
        "downscale_delay_s": 5,
        "look_back_period_s": 4,
        "metrics_interval_s": 2,
    }
    apps = {
        "translate": {
            "folder": str(EXAMPLES / "translate"),
            "import_path": "translator:build",
            "health": {"path": "?text=Hello%20world", "expect": "Bonjour"},
        },
        "imagine": {
            "folder": str(EXAMPLES / "imagine"),
            "import_path": "imagine:build",
            "args": {"model": f"{tiny}diffusion", "steps": 2},
            "deployments": {"Painter": {"autoscaling_config": quick}},
        },
    }
    work.deploy(apps=apps)
    assert b"maison" in work.get("/translate?text=The+house+is+small.")
    assert (work.get("/imagine"), work.replicas("imagine", "Painter")) == (400, [])
    assert work.get("/imagine?prompt=a+cat").startswith(b"\x89PNG")
    assert len(work.replicas("imagine", "Painter")) == 1
    eventually(lambda: work.replicas("imagine", "Painter") == [], 120, 2)

    translators = work.replicas("translate", "Translator")
    assert work.deploy(apps=apps)["changed"] == {"node1": 0, "node2": 0}
    assert work.replicas("translate", "Translator") == translators
    work.deploy()
    assert work.get("/translate?text=a") == 404


def test_tune_with_a_requirement_of_its_own(work):
    folder = EXAMPLES / "tune"
    said = work.submit(
        "-w", folder, "-r", folder / "requirements.txt", "python3", "tune_xgboost.py", "--trials=4"
    ).stdout
    assert float(re.search(r"Best of 4 trials: accuracy ([\d.]+)", said)[1]) > 0.9


def test_train_on_two_nodes_with_a_falling_loss(lab, work, tiny):
    options = (f"--model={tiny}bert", "--cpu", "--workers=2", "--steps=40", "--rate=0.003")
    said = work.submit("-w", EXAMPLES / "train", "--env=RAY_DEDUP_LOGS=0", "python3", "train_bert.py", *options).stdout
    assert set(re.findall(r"Worker \d is on (\w+)", said)) == {"node1", "node2"}
    # Train logs what a worker prints, so each line comes twice.
    first, _, last = map(float, dict(re.findall(r"Epoch (\d): loss ([\d.]+)", said)).values())
    assert last < first / 2
    lab.sh("node2", f"test -s {re.search(r'The model is in (.*)', said)[1]}/model.safetensors")


def test_a_batch_over_two_nodes_is_cut_off_and_resumed_with_no_row_lost_or_doubled(lab, work, tmp_path):
    countries = [*CAPITALS] * 12
    lines = ["id;Prompt", *(f"{number};What is the capital of {country}?" for number, country in enumerate(countries))]
    lines[5:5] = ["", "x;", "y;a;b", f"z;{'word ' * 600}"]
    prompts, output = tmp_path / "prompts.csv", tmp_path / "answers.csv"
    prompts.write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    # So that rows are left when the job is killed.
    slow = {**lab.variables["lab_args"], "max-num-seqs": 2}
    options = [prompts, output, f"--model={SMOL}", "--pipeline=2", "--batch-size=4", "--json"]
    options += [f"--args={json.dumps(slow)}", "--sampling={temperature: 0, max_tokens: 16}"]

    command = ["env", "--default-signal=INT", BIN / "rackrail", "batch", *work.options(), *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as first:
        said = []
        assert any(said.append(line) or "answering" in line for line in first.stderr), said
        workers = [lab.sh(node, "pgrep -cf '^ray::RayWorker'") for node in ("node1", "node2")]
        lab.sh("node1", "kill -9 $(pgrep -f '^python3 batch_job.py')")
        first.send_signal(signal.SIGINT)
    assert (workers, output.exists()) == (["1\n", "1\n"], False)
    assert "loading the model: tensor 1, pipeline 2, copies 1" in "".join(said)

    second = work.batch(*options)
    assert 1 < int(re.search(r"(\d+) of 49: reading the prompts", second.stderr)[1]) < 49
    rows = list(csv.DictReader(output.open(newline="", encoding="utf-8-sig")))
    assert [row["id"] for row in rows] == list(map(str, range(48)))
    assert all(CAPITALS[country] in row["answer"] for country, row in zip(countries, rows, strict=True))
    rejected = map(json.loads, Path(json.loads(second.stdout)["rejects_file"]).read_text().splitlines())
    assert [(reject["row"], re.sub(r"\d{3}", "N", reject["reason"])) for reject in rejected] == [
        (7, "It has no prompt."),
        (8, "It has 3 fields, and the header 2."),
        (9, "It has N tokens, and the model's context is N, answer included."),
    ]
