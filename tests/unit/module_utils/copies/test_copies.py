import hashlib
import json
import threading

import pytest

from ansible_collections.rackrail.vllm.plugins.module_utils.base.system import NodeError
from ansible_collections.rackrail.vllm.plugins.module_utils.copies.offers import listing_of
from ansible_collections.rackrail.vllm.plugins.module_utils.copies.server import server_for
from ansible_collections.rackrail.vllm.plugins.module_utils.copies.taking import Sender, take_model
from ansible_collections.rackrail.vllm.plugins.module_utils.models import hashes as model_hashes
from ansible_collections.rackrail.vllm.plugins.module_utils.models.hashes import Hashes, Meter
from ansible_collections.rackrail.vllm.plugins.module_utils.models.intake import MANIFEST

FILES = {MANIFEST: b'{"format": 1, "commit": "c1"}', "a b/it's 100%?.json": b"", "weights": bytes(range(251)) * 10000}


@pytest.fixture
def sender(tmp_path, monkeypatch):
    monkeypatch.setattr(model_hashes, "STORE", tmp_path / "hashes")
    for name, content in {**FILES, "unlisted": b"1"}.items():
        (tmp_path / "from" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "from" / name).write_bytes(content)
    Hashes(tmp_path / "from").read(Meter())
    files = listing_of(tmp_path / "from", FILES)
    request = {"address": "127.0.0.1", "token": "sesame", "path": tmp_path / "from", "files": files, "image": None}
    with server_for(request) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield Sender(*server.server_address, "sesame")
        server.shutdown()


def test_a_copy_goes_on_from_where_it_stopped(sender, tmp_path):
    folder = tmp_path / "to"
    assert [bool(take_model(sender, folder, 0)) for _ in range(3)] == [True, True, False]
    assert {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()} == FILES
    assert Hashes(folder).unread() == []


def test_a_file_that_is_damaged_on_the_way_is_not_put_in_place_and_is_copied_anew(sender, tmp_path):
    (tmp_path / "from/weights").write_bytes(FILES["weights"][::-1])
    with pytest.raises(NodeError, match=r"weights from 127\.0\.0\.1 is damaged: its sha256"):
        take_model(sender, tmp_path / "to", 60)
    assert not (tmp_path / "to/weights").exists()
    (tmp_path / "from/weights").write_bytes(FILES["weights"])
    assert take_model(sender, tmp_path / "to", 60) is None


def test_a_copy_must_have_the_senders_edit_and_else_the_hubs_hash(sender, tmp_path):
    hubs = {"weights": {"sha256": "the hub's"}}
    (tmp_path / "from" / MANIFEST).write_text(json.dumps({"format": 1, "hashes": hubs}))
    assert listing_of(tmp_path / "from", hubs)["weights"]["sha256"] == hashlib.sha256(FILES["weights"]).hexdigest()
    (tmp_path / "from/weights").touch()
    assert listing_of(tmp_path / "from", hubs)["weights"]["sha256"] == "the hub's"


def test_only_the_listed_files_are_offered_and_only_for_the_token(sender):
    for asking, name, status in ((Sender(sender.address, sender.port, "x"), "weights", 401), (sender, "unlisted", 404)):
        with pytest.raises(NodeError, match=f"answers {status}"), asking.get(name):
            pass


def test_a_file_that_ends_early_is_not_put_in_place(sender, tmp_path):
    (tmp_path / "from/weights").write_bytes(b"short")
    with pytest.raises(NodeError, match="ends after 5 of 2510000 bytes"):
        take_model(sender, tmp_path / "to", 60)
    assert not (tmp_path / "to/weights").exists()


def test_two_commits_are_not_mixed(sender, tmp_path):
    (tmp_path / MANIFEST).write_text(json.dumps({"format": 1, "commit": "c0"}))
    with pytest.raises(NodeError, match="begun at commit c0"):
        take_model(sender, tmp_path, 60)
