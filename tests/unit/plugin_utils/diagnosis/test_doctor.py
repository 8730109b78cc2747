import bz2
import gzip
import json
import lzma
import random
import tarfile
import tracemalloc

import pytest

from ansible_collections.rackrail.vllm.plugins.plugin_utils.diagnosis.findings import diagnose
from ansible_collections.rackrail.vllm.plugins.plugin_utils.diagnosis.log_text import PIECE
from ansible_collections.rackrail.vllm.plugins.plugin_utils.diagnosis.redaction import redacted
from ansible_collections.rackrail.vllm.plugins.plugin_utils.diagnosis.scanning import scan
from ansible_collections.rackrail.vllm.plugins.plugin_utils.diagnosis.signatures import signatures
from ansible_collections.rackrail.vllm.plugins.plugin_utils.rollout.failure_message import failure_message
from rackrail import ClusterError, InputError, diagnose_logs
from rackrail.cli.doctor import show_what_is_new
from rackrail.doctor.examination import diagnose_failure
from rackrail.ssh.logins import Access, Login

OOM = "torch.OutOfMemoryError: HIP out of memory. Tried to allocate 2.00 GiB"
DEAD = "vllm.v1.engine.exceptions.EngineDeadError: EngineCore encountered an issue."
UP = "INFO:     Application startup complete."
RETRY = "gcs_rpc_client.h:1: Failed to connect to GCS at address 192.0.2.1:6379 within 5 seconds."


def found_in(*lines):
    return diagnose({"log": scan(["\n".join(lines)])})


def kinds(diagnosis):
    return [finding["kind"] for finding in diagnosis["findings"]]


def test_every_line_of_every_signature_leads_to_it():
    for signature in signatures().values():
        assert set(signature.alternatives) <= signatures().keys()
        for pieces in signature.lines:
            causes = [finding["cause"] for finding in found_in(" ... ".join(pieces).upper())["findings"]]
            assert causes[:1] == [signature.cause], pieces


def test_the_public_reports(samples):
    reports = json.loads((samples / "logs/failures.json").read_text())
    named = [(report["cause_kind"], kinds(found_in(*report["log"]))) for report in reports]
    assert all(kind in found for kind, found in named)
    assert sum(found[0] == kind for kind, found in named) >= 0.9 * len(reports)


def test_the_further_public_reports_each_get_their_kind_first(samples):
    for report in json.loads((samples / "logs/more-failures.json").read_text()):
        assert kinds(found_in(*report["log"]))[:1] == [report["cause_kind"]], report["id"]


def test_the_public_logs_of_healthy_engines_show_nothing(samples):
    for report in json.loads((samples / "logs/healthy-with-noise.json").read_text()):
        assert found_in(*report["log"]) == {"findings": [], "unexplained": {}}, report["id"]


def test_a_healthy_log_shows_nothing_even_before_its_start_is_over(samples):
    text = (samples / "logs/healthy-vllm-0.11-ray-rocm.log").read_text()
    for part in (text, text.partition("Application startup complete")[0]):
        assert found_in(part) == {"findings": [], "unexplained": {}}


def test_the_cause_on_one_node_comes_before_the_earlier_lament_of_another():
    logs = {
        "a": "09:00:01 Connection closed by peer",
        "b": f"09:00:03 Too many open files\n09:00:04 {DEAD}",
        "c": f"09:00:02 {OOM}",
    }
    diagnosis = diagnose({name: scan([text]) for name, text in logs.items()}, by_clock=True)
    assert [(finding["source"], finding["kind"]) for finding in diagnosis["findings"]] == [
        ("c", "memory"),
        ("b", "host-limits"),
    ]


def test_a_warning_that_quotes_an_error_is_none():
    quoted = "OSError: [Errno 24] Too many open files"
    assert kinds(found_in(f"WARNING Found ulimit of 20000. This can cause fd limit errors like `{quoted}`.")) == []
    assert kinds(found_in(quoted)) == ["host-limits"]


def test_a_line_with_several_causes_lists_them():
    found = found_in("RuntimeError: Gloo connectFullMesh failed with x")
    assert kinds(found) == ["interface-selection", "addressing", "ports-firewall"]
    assert [finding["alternative"] for finding in found["findings"]] == [False, True, True]


def test_a_start_that_succeeds_overcomes_an_error_and_wipes_a_retry():
    assert [(finding["kind"], finding["overcome"]) for finding in found_in(RETRY, OOM, UP, DEAD)["findings"]] == [
        ("liveness", False),
        ("memory", True),
    ]
    assert kinds(found_in(RETRY)) == ["addressing", "ports-firewall"]


def test_a_wait_counts_only_while_it_lasts():
    wait = "rackrail: waiting for a link on eth1"
    assert [kinds(found_in("rackrail: starting", wait, end)) for end in ("", "rackrail: starting")] == [
        ["roce-fabric"],
        [],
    ]


def test_an_unknown_error_is_shown_and_not_blamed_on_what_follows():
    found = found_in("(Worker pid=1) ERROR 01-01 00:00:00 [a.py:1] KeyError: 'x'", DEAD)
    assert found == {"findings": [], "unexplained": {"log": "KeyError: 'x'"}}


@pytest.mark.parametrize("size", range(1, 260, 13))
def test_it_does_not_matter_where_the_pieces_are_cut(size):
    coloured = OOM.replace("HIP", "HIP\x1b[0m")
    text = f"İ {RETRY}\r\n{UP}\r\nloading 1%\rx \x1b[31m{coloured}\r\n{DEAD}"
    # The first piece is full a few characters into the text.
    padding = "INFO all is well\n".rjust(PIECE - size, "\n")
    found = diagnose({"log": scan([padding, *(text[at : at + size] for at in range(0, len(text), size))])})
    assert [finding["evidence"] for finding in found["findings"]] == [f"x {OOM}"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "pack", [bytes, gzip.compress, bz2.compress, lzma.compress, lambda data: gzip.compress(data)[:-8]]
)
def test_a_log_is_read_however_it_was_saved(tmp_path, pack, encoding):
    (tmp_path / "log").write_bytes(pack(f"Mar 03 09:14:02 gpu01 vllm[1]: {OOM}\r\n".encode(encoding)))
    assert kinds(diagnose_logs(tmp_path / "log")) == ["memory"]


def test_what_is_no_log_is_refused(tmp_path):
    (tmp_path / "a.zip").write_bytes(b"PK\x03\x04")
    for name in ("a.zip", "absent", "."):
        with pytest.raises(InputError):
            diagnose_logs(tmp_path / name)


NOISE = random.Random(0).randbytes(4000)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b" \r\n\n", "is empty"),
        ("".encode("utf-16"), "is empty"),
        (bytes(5000), "is empty"),
        (b"-- No entries --\n", "is empty"),
        (NOISE, "is binary"),
        (b"\x7fELF\x02\x01\x01" + bytes(9) + b"\x03\0>\0\x01\0\0\0", "is binary"),
        (b"LPKSHHRH" + NOISE, "is a binary journal"),
        (b"__CURSOR=s=1\nMESSAGE\n\x02\0\0\0\0\0\0\0hi\n\n", "is a journal's binary export"),
        (tarfile.TarInfo("a.log").tobuf() + UP.encode(), "is an archive"),
    ],
    ids=range(10),
)
def test_a_file_in_which_no_fault_could_show_is_not_called_healthy(tmp_path, pack, content, cause):
    (tmp_path / "log").write_bytes(pack(content))
    with pytest.raises(InputError, match=f"log {cause}"):
        diagnose_logs(tmp_path / "log")


def test_a_log_with_a_hole_colours_or_a_code_page_is_still_a_log(tmp_path):
    (tmp_path / "log").write_bytes(bytes(2 * PIECE) + f"\x1b[31mОшибка\x1b[0m\n{OOM}\n".encode("cp1251") + bytes(900))  # noqa: RUF001
    assert kinds(diagnose_logs(tmp_path / "log")) == ["memory"]


def test_a_line_without_end_takes_bounded_memory():
    tracemalloc.start()
    found = scan(["x" * PIECE] * 14 + [OOM])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (list(found.standing.matches), peak < 12 * PIECE) == (["gpu-memory"], True)


@pytest.mark.parametrize(
    "text",
    [
        "HF_TOKEN=hunter2x",
        "{'api_key': ['hunter2x']}",
        "--api-key hunter2x",
        "Authorization: Bearer hunter2x",
        "http://ops:hunter2x@proxy:3128",
        "hf_hunter2xaaaaaaaaaaaaaaaaaaaaaa",
    ],
)
def test_a_secret_is_known_by_its_place(text):
    assert "hunter2" not in found_in(f"{OOM} {text}")["findings"][0]["evidence"]


def test_other_text_stays_and_a_known_secret_goes_wherever_it_is():
    assert (
        redacted("max_tokens=5 api_key=None at sesame!", ["sesame", "at"]) == "max_tokens=5 api_key=None at [redacted]!"
    )


def test_a_failed_start_ends_with_the_cause_and_the_fix():
    message = failure_message("llm", {"msg": "stopped"}, {"gpu01": {"error": {"kind": 0, "time": 1, "text": OOM}}})
    assert message.splitlines()[1].startswith("  A GPU has run out of memory. Lower max-num-seqs")


def test_any_failed_deployment_is_diagnosed_and_no_cause_is_said_twice(capsys):
    error = ClusterError(f"gpu01: Test the engine: {OOM}")
    error.unreachable = frozenset({"gpu02"})
    diagnosis = diagnose_failure(error, 0, Access({"gpu02": Login("gpu02", "127.0.0.1", port=1)}, []), dict)
    assert kinds(diagnosis) == ["memory"]
    show_what_is_new(diagnosis, str(error))
    assert capsys.readouterr().err.startswith("\nThe doctor finds:\nmemory: A GPU has run out of memory.\n")
    show_what_is_new(diagnosis, f"{error}\n  A GPU has run out of memory.")
    assert capsys.readouterr() == ("", "")
