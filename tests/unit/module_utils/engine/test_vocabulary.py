"""gpt-oss's vocabulary, from a tokenizer of four tokens."""

import hashlib
import json
import subprocess
import sys

import pytest

from ansible_collections.rackrail.vllm.plugins.module_utils.engine import vocabulary
from ansible_collections.rackrail.vllm.plugins.module_utils.supervision import bundle

# " the", "!", a newline, and the bytes AD and FF.
TOKENS = {"Ġthe": 1, "!": 0, "Ċ": 2, "Ńÿ": 3, "<|startoftext|>": 199998}
TEXT = b"IQ== 0\nIHRoZQ== 1\nCg== 2\nrf8= 3\n"
SHOW = "import os; print('at', os.environ.get('TIKTOKEN_ENCODINGS_BASE'))"


@pytest.fixture
def launch(tmp_path):
    def run(tokens=TOKENS, kind="gpt_oss", package="openai_harmony", **env):
        spec = {"needs": [f"{tmp_path}/model/."], "home": f"{tmp_path}/home", "env": env, "venv": None, "ray": None}
        files = {
            **bundle.files(),
            "release.json": json.dumps({"spec": {**spec, "serve": [sys.executable, "-c", SHOW]}}),
            "secrets.json": '{"env": {}}',
            "model/config.json": json.dumps({"model_type": kind}),
            "model/tokenizer.json": json.dumps({"model": {"vocab": tokens}}),
            f"{package}-0.0.8.dist-info/METADATA": f"Name: {package}",
        }
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text.replace(vocabulary.SHA256, hashlib.sha256(TEXT).hexdigest()))
        argv = [sys.executable, "-S", tmp_path / "launch.py"]
        return subprocess.run(argv, env={}, capture_output=True, text=True, check=False).stdout

    return run


def test_the_engine_is_pointed_at_the_file_and_a_damaged_one_is_made_again(launch, tmp_path):
    path = tmp_path / "home/.cache/harmony/o200k_base.tiktoken"
    for _ in range(2):
        assert launch().startswith(f"at {path.parent}\n")
        assert path.read_bytes() == TEXT
        path.write_text("cut off")


@pytest.mark.parametrize("tokens", [{"a": 0}, {"▁the": 0}, [["a", 0.5]]])
def test_another_tokenizer_is_named_and_the_engine_still_starts(launch, tokens):
    said = launch(tokens)
    assert "cannot be made from" in said
    assert "at None\n" in said


@pytest.mark.parametrize(
    "keys",
    [{"kind": "llama"}, {"package": "oss_harmony"}, {"TIKTOKEN_RS_CACHE_DIR": "/a"}, {"TIKTOKEN_ENCODINGS_BASE": "/b"}],
)
def test_nothing_is_written_where_it_is_not_needed(launch, tmp_path, keys):
    assert launch(**keys).startswith(f"at {keys.get('TIKTOKEN_ENCODINGS_BASE')}\n")
    assert not (tmp_path / "home").exists()
