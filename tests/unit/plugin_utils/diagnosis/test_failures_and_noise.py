"""What counts as a failure, and which one is spoken of. The lines are made up, in the libraries' own forms."""

import pytest

from ansible_collections.rackrail.vllm.plugins.module_utils.engine.engine_log import first_error
from ansible_collections.rackrail.vllm.plugins.plugin_utils.diagnosis.findings import diagnose
from ansible_collections.rackrail.vllm.plugins.plugin_utils.diagnosis.replicas import diagnose_replicas
from ansible_collections.rackrail.vllm.plugins.plugin_utils.diagnosis.scanning import scan

HEALTHY = {"findings": [], "unexplained": {}}
UP, START, STOP = (
    "(APIServer pid=1) INFO:     Application startup complete.",
    "rackrail: starting",
    "rackrail: stopping",
)
OOM, FLAG = "torch.OutOfMemoryError: HIP out of memory", "vllm: error: unrecognized arguments: --x"
LOST = "RuntimeError: [pair.cc:1] Connection closed by peer [192.0.2.1]:1"
ANSWERED = '(APIServer pid=1) INFO:     192.0.2.1:1 - "POST /v1/chat/completions HTTP/1.1" {}'
API_ERROR = "(APIServer pid=1) ERROR 01-01 00:00:00 [serving.py:9] "
RAY_ERROR = "[2026-01-01 00:00:00,001 E 1 2] logging.cc:4: "
NATIVE = [
    "[shmem] [error] Static heap mode but heap object is invalid",
    "[/src/mori/ops/a.cpp:12] hip failed with operation not supported",
    "[/src/mori/b.cpp:3] syscall failed with Bad file descriptor",
    "/src/host/init/init.cu:10: non-zero status: 7 team setup went wrong",
    "/src/host/mem/heap.cpp:4: NULL value no such segment",
    "/opt/nvshmem/src/host/a.cpp:nvshmemi_setup:9: aborting",
    "DeepEP error: the buffer is gone",
    "Assertion failed: /src/csrc/kernels/a.cu:5, condition: ranks > 0",
    "NCCL exception (/src/csrc/a.hpp:7): 5",
    "UCX  ERROR endpoint 0x1 is in a bad state",
    "Caught signal 11 (Segmentation fault: address not mapped to object at address (nil))",
    "E0101 00:00:00.000001     123 nixl_agent.cpp:88] postXferReq: the backend is in a bad state",
    "NCCL WARN Cuda failure 'operation not permitted'",
    "[FATAL ERROR]: this runtime is not supported",
    "Queue 0x7f00 aborting with error : HSA_STATUS_ERROR_INVALID_ISA: bad code object",
    ":0:rocdevice.cpp            :12: 345d us: Device::callbackQueue aborting with status: 0x1001",
    "Test NCCL failure common.cu:7 'unhandled system error'",
    "[2026-01-01 00:00:00,001 C 12 12] store.cc:5: Check failed: s.ok() Bad status: IOError: No such object",
    "rocBLAS error: Could not initialize Tensile host",
    "[AITER] /app/aiter/csrc/a.cu:31 fail to call hipModuleLoad",
    "[2026-01-01 00:00:00,001 C 12 12] node_manager.cc:5: Check failed: it != end",
    "[2026-01-01 00:00:00,001 E 12 12] (raylet) agent_manager.cc:8: The agent has gone",
    "terminate called after throwing an instance of 'std::logic_error'",
    "Fatal Python error: Aborted",
]


def found_in(*lines):
    return diagnose({"log": scan(["\n".join(lines)])})


def journal(**lines_by_second):
    """The keys are like `s07`."""
    lines = (f"2026-01-01T00:00:{key[1:]}.000000+0000 rackrail-llm[1]: {line}" for key, line in lines_by_second.items())
    return scan(["\n".join(lines)])


def summary(diagnosis):
    return [(one["source"], one["kind"], one["overcome"]) for one in diagnosis["findings"] if not one["alternative"]]


@pytest.mark.parametrize("line", NATIVE)
@pytest.mark.parametrize("prefix", ["", "Jan 01 00:00:00 gpu01 docker[5]: (Worker pid=7) "])
def test_an_unknown_error_of_a_library_is_shown_with_its_line(line, prefix):
    after = "RuntimeError: Engine core initialization failed. See root cause above."
    assert found_in(UP, prefix + line, after) == {"findings": [], "unexplained": {"log": line}}
    assert first_error([(0, f"(Worker pid=7) {line}"), (1, after)])["text"] == line


@pytest.mark.parametrize(
    "line",
    [
        "AssertionError",
        "Exception: it went wrong",
        "RuntimeError: Engine core initialization failed. See root cause above.",
        "Traceback (most recent call last):",
        '{"message":"This node has been given up.","severity":"FATAL"}',
        "ERROR 01-01 00:00:00 [core.py:1] EngineCore failed to start.",
    ],
)
def test_a_log_that_is_cut_short_of_its_cause_is_still_not_healthy(line):
    assert found_in("INFO all is well", line)["unexplained"] == {"log": line}


def test_what_a_library_only_logs_gives_way_to_the_error_that_ended_the_start():
    lines = ["UCX  ERROR one device is of no use", "KeyError: 'x'"]
    assert found_in(*lines)["unexplained"]["log"] == first_error(list(enumerate(lines)))["text"] == "KeyError: 'x'"


@pytest.mark.parametrize(
    "lines",
    [
        ["(APIServer pid=1) vllm.exceptions.VLLMNotFoundError: There is no such adapter"],
        [
            f"{API_ERROR}Traceback (most recent call last):",
            f"{API_ERROR}ValueError: This model's maximum context length is 8",
        ],
        [f"{API_ERROR}jinja2.exceptions.TemplateError: No system turn", ANSWERED.format("400 Bad Request")],
        [
            f"{API_ERROR}OSError: HTTPSConnectionPool(host='x'): Max retries exceeded",
            ANSWERED.format("422 Unprocessable"),
        ],
        ["(APIServer pid=1) starlette.requests.ClientDisconnect"],
        [f"INFO [logger.py:1] Received request 1: prompt: 'Why do I get {OOM}?'"],
        ["[aiter] waiting for baton release at /tmp/a.lock", "[aiter] finish build [a], cost 9s"],
        ["No available shared memory broadcast block found in 60 seconds.", ANSWERED.format("200 OK")],
        ["INFO Waiting for creating a placement group of specs", "INFO Starting to load model x"],
        ["[2026-01-01 00:00:00,001 E 1 2] core_worker.cc:1: Cannot reach the metrics exporter agent."],
        [STOP, LOST, "KeyError: 'x'", "Fatal Python error: Aborted", "rackrail: vLLM was killed by signal 9"],
        ["INFO [launcher.py:1] Shutting down FastAPI HTTP server.", LOST, "KeyboardInterrupt: terminated"],
        [f"{API_ERROR}Error in extracting tool call from response.", f"{API_ERROR}json.decoder.JSONDecodeError: x"],
        ["(gcs_server) gcs_server.cc:3: Cannot reach the metrics exporter agent. Status: RpcError: Out of retries"],
        ["ERROR 01-01 00:00:00 [config.py:2] Failed to import Triton kernels. Error: No module named 'x'"],
        [f"{RAY_ERROR}*** SIGTERM received at time=1 on cpu 2 ***", f"{RAY_ERROR}PC: @     0x7f00  (unknown)"],
        ["INFO KV transfer failures: 0", "return HTTPException(status_code=404)"],
    ],
    ids=range(17),
)
def test_a_refused_request_a_wait_that_ended_and_a_stop_are_no_faults(lines):
    assert found_in(UP, *lines) == HEALTHY


@pytest.mark.parametrize(
    "lines",
    [
        [f"(EngineCore pid=2) ERROR [core.py:1] {OOM}", ANSWERED.format("400 Bad Request")],
        [f"{API_ERROR}KeyError: 'x'", ANSWERED.format("500 Internal Server Error"), ANSWERED.format("400 Bad Request")],
        [f"{API_ERROR}KeyError: 'x'", '(APIServer pid=1) INFO:     192.0.2.1:1 - "GET /favicon.ico HTTP/1.1" 404'],
        [
            ANSWERED.format("200 OK"),
            "[aiter] waiting for baton release at /tmp/a.lock",
            "Avg generation throughput: 0.0",
        ],
        [OOM, STOP],
        [f"{STOP} because of gpu02: {OOM}"],
        [STOP, "2026 kernel: NVRM: GPU at 0000:01:00 has fallen off the bus"],
        [STOP, "rackrail: waiting for a link on eth1"],
        ["Shutting down FastAPI HTTP server.", "INFO non-default args: {}", OOM],
        ["rackrail: error: the new release fails the check `recall`: it says '!!'", STOP],
        ["terminate called recursively", "INFO non-default args: {}", UP],
        ["[pod/vllm-debug-0/vllm] gpu1.informatik.example RuntimeError: it went wrong"],
        [ANSWERED.format("500 Internal Server Error"), f"{API_ERROR}KeyError: 'x'", ANSWERED.format("400 Bad Request")],
        [ANSWERED.format("500 Internal Server Error")],
        ["(Worker pid=2) ERROR 01-01 00:00:00 [executor.py:1] WorkerProc hit an exception.", ANSWERED.format("200 OK")],
        ["the request ended with exception KVTransferError(room=8): timed out"],
        [f"{RAY_ERROR}*** SIGSEGV received at time=1 on cpu 2 ***", f"{RAY_ERROR}PC: @     0x7f00  (unknown)"],
        ["ImportError: Failed to import Triton kernels"],
    ],
    ids=range(18),
)
def test_a_fault_beside_such_noise_still_shows(lines):
    assert found_in(UP, *lines) != HEALTHY


@pytest.mark.parametrize(
    ("line", "kind"),
    [
        ("/src/ibrc.cpp:4: non-zero status: 110 ibv_modify_qp failed", "roce-fabric"),
        ("E0101 00:00:00.1 1 rdma_endpoint.cpp:3] Failed to move QP to RTR: Connection timed out", "roce-fabric"),
        ("W0101 00:00:00.1 1 rdma_transport.cpp:1] Failed to register memory: addr 0x7f00", "gpudirect"),
        ("Caught signal 7 (Bus error: nonexistent physical address)", "host-limits"),
        ("Queue 0x7f00 aborting with error : HSA_STATUS_ERROR_EXCEPTION: x", "version-skew"),
        ("[drm:bad_op_irq [amdgpu]] *ERROR* Illegal opcode in command stream", "version-skew"),
    ],
)
def test_a_librarys_line_is_traced_to_its_kind(line, kind):
    assert summary(found_in(line)) == [("log", kind, False)]


def test_a_failed_transfer_is_not_blamed_for_a_later_death():
    failed = "ERROR 01-01 00:00:00 [nixl_connector.py:1] NIXL transfer failure: x"
    assert found_in(UP, failed, ANSWERED.format("200 OK"))["unexplained"] == {"log": failed}
    assert found_in(UP, failed, ANSWERED.format("200 OK"), LOST) == found_in(UP, LOST)


def test_of_several_failed_starts_the_latest_is_spoken_of_also_while_the_next_is_under_way():
    failures = [START, OOM, STOP, START, FLAG, STOP]
    for rest in ([], [START, "NCCL INFO NET/IB : No device found."]):
        assert summary(found_in(*failures, *rest)) == [("log", "version-skew", False)]
    assert summary(found_in(*failures, START, UP)) == [("log", "version-skew", True)]


def test_an_unknown_error_that_a_rollback_overcame_is_not_explained_by_an_older_one():
    found = found_in(START, OOM, STOP, START, UP, STOP, START, "KeyError: 'x'", STOP, START, UP)
    assert found == {**HEALTHY, "overcome": {"log": "KeyError: 'x'"}}


def test_an_earlier_failure_on_one_node_is_not_blamed_for_the_latest_on_another():
    head = journal(s01=START, s02=OOM, s03=STOP, s10=START, s14=STOP)
    worker = journal(s01=START, s04=STOP, s10=START, s12=FLAG, s13=STOP)
    assert summary(diagnose_replicas({"llm": {"a": head, "b": worker}})) == [("b llm", "version-skew", False)]


def test_a_workers_complaint_counts_only_if_the_head_was_not_being_stopped():
    worker = journal(s01=START, s02="rackrail: serving", s21=LOST, s22="Fatal Python error: Aborted", s23=STOP)
    stopped, silent = journal(s01=START, s02=UP, s20=STOP), journal(s01=START, s02=UP)
    assert diagnose_replicas({"llm": {"a": stopped, "b": worker}}) == HEALTHY
    assert diagnose_replicas({"llm": {"a": silent, "b": worker}}) != HEALTHY


def test_the_service_that_failed_last_comes_first():
    replicas = {"old": {"a": journal(s01=START, s02=OOM)}, "new": {"a": journal(s08=START, s09=LOST)}}
    assert summary(diagnose_replicas(replicas)) == [("a new", "liveness", False), ("a old", "memory", False)]


def test_a_node_that_is_off_is_not_blamed_on_the_firewall():
    def kinds(line):
        return [finding["kind"] for finding in found_in(line)["findings"]]

    assert "ports-firewall" in kinds("OSError: [Errno 113] No route to host")
    assert "ports-firewall" not in kinds("ssh: connect to host 192.0.2.1 port 22: No route to host")
