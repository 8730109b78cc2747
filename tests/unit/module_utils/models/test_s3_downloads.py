"""The program that downloads a model from S3, with boto3, against a bucket on loopback."""

import base64
import hashlib
import random
import shutil
import sys
import threading

import pytest
from standins.s3 import MIB, SHARD, Bucket

from ansible_collections.rackrail.vllm.plugins.module_utils.base.system import NodeError
from ansible_collections.rackrail.vllm.plugins.module_utils.copies import server, taking
from ansible_collections.rackrail.vllm.plugins.module_utils.copies.offers import listing_of
from ansible_collections.rackrail.vllm.plugins.module_utils.models import s3_download
from ansible_collections.rackrail.vllm.plugins.module_utils.models.download_unit import Download, Hashing
from ansible_collections.rackrail.vllm.plugins.module_utils.models.hashes import Hashes
from ansible_collections.rackrail.vllm.plugins.module_utils.models.intake import (
    INCOMING,
    MANIFEST,
    absent_files,
    read_manifest,
)
from ansible_collections.rackrail.vllm.plugins.module_utils.models.s3_checksums import Summer, checksum_of

WEIGHTS = random.Random(1).randbytes(6 * MIB)
FILES = {"config.json": b"{}", "empty.py": b"", SHARD: WEIGHTS}
KEYS = {"AWS_ACCESS_KEY_ID": "AKIDMINE", "AWS_SECRET_ACCESS_KEY": "hunter2"}


class DownloadedBucket(Bucket):
    def __init__(self, changes, folder):
        super().__init__(dict(FILES))
        self.changes, self.folder = changes, folder

    def download(self, folder=None, env=KEYS, **keys):
        request = {"id": "s3://bucket/qwen", "revision": None, "token": "hf_mine", "config_only": False, **keys}
        # So that a fault in the default could not send a request off this machine.
        env = {"AWS_ENDPOINT_URL": self.url, "AWS_EC2_METADATA_SERVICE_ENDPOINT": self.url, **env}
        (job := Download(folder or self.folder)).start(
            self.changes, sys.executable, {"weights": "all", **request, "env": env}
        )
        return job.error()


@pytest.fixture
def s3(changes, tmp_path):
    with DownloadedBucket(changes, tmp_path / "model") as bucket:
        yield bucket


def is_whole(folder):
    wanted = {str(folder / name): hashlib.sha256(content).hexdigest() for name, content in FILES.items()}
    return Hashes(folder).files() == wanted


def test_the_config_comes_first_and_only_the_models_files_follow(s3):
    s3.objects |= dict.fromkeys(["", "sub/", MANIFEST, ".cache/x", f"checkpoint-5/{SHARD}", "pytorch_model.bin"], b"x")
    s3.objects |= dict.fromkeys(["model.tar.gz", "qwen.zip", "optimizer.pt", "rng_state_0.pth"], b"x")
    assert (s3.download(config_only=True), absent_files(s3.folder)) == (None, ["empty.py", SHARD])
    assert (s3.download(), is_whole(s3.folder), list(read_manifest(s3.folder)["files"])) == (None, True, list(FILES))
    assert all("Credential=AKIDMINE/" in headers["Authorization"] for *_, headers in s3.requests)
    assert "hf_mine" not in str(s3.requests)
    assert not [path for path in s3.folder.parent.rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()]


def test_without_credentials_it_asks_unsigned_and_asks_for_the_instances_role_only_if_told_to(s3):
    assert s3.download(env={}, config_only=True) is None
    assert [path for _, path, headers in s3.requests if "Authorization" in headers or "/latest/" in path] == []
    s3.errors += [(404, "NotFound")]
    s3.download(env={"AWS_EC2_METADATA_DISABLED": "false"})
    assert any("/latest/" in path for _, path, _ in s3.requests)


def test_a_file_outlasts_bad_moments_and_more_cuts_than_there_are_retries(s3):
    s3.errors, s3.at_a_cut = [(503, "SlowDown")], lambda: s3.errors.append((502, ""))
    assert (s3.download(), is_whole(s3.folder)) == (None, True)


def test_the_next_run_goes_on_from_the_same_byte(s3):
    s3.download(config_only=True)
    (s3.folder / INCOMING / f"{SHARD}.incomplete").write_bytes(WEIGHTS[:1000])
    assert (s3.download(), is_whole(s3.folder)) == (None, True)
    asked = [headers.get("Range") for verb, path, headers in s3.requests if verb == "GET" and SHARD in path]
    assert asked == ["bytes=1000-"]


@pytest.mark.parametrize("cuts", [[], [2 * MIB, 4 * MIB], [MIB, 5 * MIB + 1]])
def test_a_damaged_object_is_named_kept_out_and_fetched_anew(s3, cuts):
    s3.cuts, s3.damaged[SHARD] = cuts, WEIGHTS[::-1]
    assert f"qwen/{SHARD} from S3 is damaged: its md5 is" in s3.download()
    assert absent_files(s3.folder) == [SHARD]
    s3.damaged.clear()
    assert (s3.download(), is_whole(s3.folder)) == (None, True)


def test_only_the_size_is_checked_where_the_parts_are_unknown_or_the_user_says_so(s3, tmp_path):
    unchecked = {"AWS_RESPONSE_CHECKSUM_VALIDATION": "when_required"}
    s3.damaged[SHARD] = WEIGHTS[1:]
    assert f"offers {len(WEIGHTS) - 1} bytes of qwen/{SHARD}" in s3.download(env=unchecked)
    s3.damaged[SHARD] = WEIGHTS[::-1]
    assert s3.download(env=unchecked) is None
    s3.cuts, s3.tells_parts, s3.damaged = [MIB], False, {}
    assert (s3.download(tmp_path / "other"), is_whole(tmp_path / "other")) == (None, True)


# The check values that define these CRCs.
@pytest.mark.parametrize(
    ("name", "value"), [("CRC32", "cbf43926"), ("CRC32C", "e3069283"), ("CRC64NVME", "ae8b14860a799888")]
)
def test_an_objects_own_checksum_comes_before_its_etag(name, value):
    head = {"ETag": f'"{"0" * 32}-2"', "ServerSideEncryption": "aws:kms"}
    assert checksum_of(head) is None
    checksum = checksum_of({**head, f"Checksum{name}": base64.b64encode(bytes.fromhex(value)).decode()})
    (summer := Summer(checksum, [])).update(b"1234")
    summer.update(b"56789")
    assert summer.value() == checksum.value == value


@pytest.mark.parametrize("heeds_if_match", [True, False])
def test_an_object_that_changes_in_mid_download_is_noticed(s3, heeds_if_match):
    s3.heeds_if_match, s3.at_a_cut = heeds_if_match, lambda: s3.objects.update({SHARD: WEIGHTS[::-1]})
    assert f"{SHARD} has changed in S3" in s3.download()
    assert absent_files(s3.folder) == [SHARD]


def test_a_download_that_began_before_the_upload_ended_takes_the_rest(s3, tmp_path):
    s3.objects = {"config.json": b'{"draft": 1}', "empty.py": b""}
    assert s3.download(config_only=True) is None
    commit = read_manifest(s3.folder)["commit"]
    assert "wait for the upload to end" in s3.download(revision=commit)
    s3.objects = dict(FILES)
    assert (s3.download(revision=commit), is_whole(s3.folder)) == (None, True)
    assert s3.download(tmp_path / "second", revision=read_manifest(s3.folder)["commit"]) is None


@pytest.mark.parametrize("config_only", [False, True])
def test_one_shard_of_two_is_no_model_though_the_index_has_not_come(s3, config_only):
    first, second = (f"model-0000{number}-of-00002.safetensors" for number in (1, 2))
    s3.objects = {"config.json": b"{}", first: WEIGHTS}
    error = s3.download(config_only=config_only)
    assert error is None if config_only else f"S3 lacks {second}" in error
    s3.objects[second] = WEIGHTS
    assert (s3.download(), (s3.folder / second).exists()) == (None, True)


def test_a_node_that_lists_again_gets_the_other_nodes_files_or_an_error(s3, tmp_path):
    s3.objects = {"config.json": b"{}"}
    s3.download(tmp_path / "second", config_only=True)
    s3.objects = dict(FILES)
    s3.download()
    s3.objects[SHARD] = WEIGHTS[::-1]
    error = s3.download(tmp_path / "second", revision=read_manifest(s3.folder)["commit"])
    assert "have changed since the other nodes" in error


@pytest.mark.parametrize("config_only", [False, True])
def test_weights_that_were_listed_come_without_the_objects_that_were_added_later(s3, config_only):
    s3.download(config_only=config_only)
    (s3.folder / SHARD).unlink(missing_ok=True)
    s3.objects["generation_config.json"] = b"{}"
    assert (s3.download(), is_whole(s3.folder)) == (None, True)


def test_a_whole_model_stays_as_it_is_when_its_objects_change(s3):
    s3.download()
    s3.objects[SHARD] = WEIGHTS[::-1]
    assert (s3.download(), is_whole(s3.folder)) == (None, True)


def test_a_node_that_joins_gets_the_same_files_or_an_error(s3, tmp_path):
    s3.download(config_only=True)
    commit = read_manifest(s3.folder)["commit"]
    assert s3.download(tmp_path / "second", revision=commit) is None
    s3.objects[SHARD] = WEIGHTS[::-1]
    assert "changed since the other nodes downloaded it" in s3.download(tmp_path / "third", revision=commit)
    assert not (tmp_path / "third").exists()


@pytest.mark.parametrize("name", ["../x.json", "a/../../x.json", "/x.json", "a//b", "./a", "a\nb", "config.json/a"])
def test_a_key_that_is_no_file_inside_the_folder_is_refused(name):
    objects = dict.fromkeys([*FILES, name], s3_download.Listed(1, "e"))
    with pytest.raises(s3_download.Refused, match="Delete or rename"):
        s3_download.manifest_of("s3://bucket/qwen", objects, "all")


def test_a_folder_with_no_model_or_too_large_a_one_is_refused_before_any_object_is_read(s3):
    assert "It is empty" in s3.download(id="s3://bucket/qwe")
    assert "It has no config.json" in s3.download(id="s3://bucket")
    s3.sizes[SHARD] = 2**60
    assert "Make room" in s3.download(config_only=True)
    assert all("list-type" in path for _, path, _ in s3.requests)


@pytest.mark.parametrize(
    ("errors", "env", "words"),
    [
        ([(403, "SignatureDoesNotMatch")], KEYS, "403 SignatureDoesNotMatch. Check AWS_ACCESS_KEY_ID"),
        ([(404, "NoSuchBucket")], KEYS, "Check the bucket's name"),
        ([], {"AWS_ACCESS_KEY_ID": "hunter2"}, "Set both"),
        ([], {**KEYS, "AWS_SESSION_TOKEN": "hunter2\nx"}, "(secret)"),
    ],
)
def test_an_error_has_its_fix_and_no_secret(s3, errors, env, words):
    s3.errors = list(errors)
    said = s3.download(env=env)
    assert (words in said, "hunter2" in said) == (True, False), said


def test_it_travels_on_by_a_depot_and_between_nodes(s3, changes, tmp_path):
    s3.download()
    (node := tmp_path / "node").mkdir()
    shutil.copytree(s3.folder, node / INCOMING)
    shutil.copy(s3.folder / MANIFEST, node)
    (node / INCOMING / SHARD).write_bytes(WEIGHTS[::-1])
    with pytest.raises(NodeError, match=f"{SHARD} from the depot is damaged"):
        Hashing(node).advance(changes, may_start=True, from_depot=True)
    files = listing_of(s3.folder, [MANIFEST, *FILES])
    offer = {"address": "127.0.0.1", "token": "t", "path": str(s3.folder), "files": files, "image": None}
    with server.server_for(offer) as peer:
        threading.Thread(target=peer.serve_forever, args=(0.01,), daemon=True).start()
        assert taking.take_model(taking.Sender("127.0.0.1", peer.server_port, "t"), node, 60) is None
        peer.shutdown()
    assert is_whole(node)
