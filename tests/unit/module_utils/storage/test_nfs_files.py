"""NFS on a node: the files that others also write, and a server that does not answer."""

import os
import shutil
import subprocess
import threading

import pytest
from clusters import MODEL_PATH, Site
from hypothesis import example, given
from hypothesis import strategies as st

from ansible_collections.rackrail.vllm.plugins.module_utils.storage import folders, fstab, nfs_client, nfs_exports
from ansible_collections.rackrail.vllm.plugins.module_utils.storage import mounts as storage

SOURCE, PATH = "nas:/shared", "/srv/rackrail"
paths = st.text(st.characters(codec="utf-8", exclude_characters="/\0"), min_size=1).map(lambda name: f"/mnt/a{name}")


def see(facts, source=SOURCE, point=PATH, **folder):
    for path in (PATH, MODEL_PATH):
        facts["mounts"][path] = {"mount_point": point, "source": source, "networked": ":/" in source}
        facts["folders"][path] = {**folders.unread_folder(path), **folder}


@pytest.mark.parametrize(
    ("source", "point", "table", "units", "gets_a_line"),
    [
        ("NAS:/shared/", PATH, "", [], True),
        (SOURCE, PATH, f"{SOURCE}  {PATH} nfs4 ro 0 0\n", [], False),
        (SOURCE, PATH, "", ["srv-rackrail.mount"], False),
        (SOURCE, "/srv", "", [], False),
    ],
)
def test_a_mounted_share_is_adopted(source, point, table, units, gets_a_line):
    facts = Site().facts["gpu01"]
    see(facts, source, point, has_files=True)
    share = {"source": SOURCE, "path": PATH, "options": ["nofail"], "needed_by": []}
    state = {"files": {"/etc/fstab": table}, "mount_units": units}
    steps = nfs_client.steps_for(share, facts["mounts"][PATH], facts["folders"][PATH], state)
    assert (steps.mount, bool(steps.files)) == (False, gets_a_line)


@pytest.mark.parametrize(("in_fstab", "source"), [("localhost:/x", "localhost:/x"), ("127.0.0.9:/x", "127.0.0.1:/x")])
def test_a_server_is_recognised_under_its_other_name(in_fstab, source):
    mount = {"mount_point": PATH, "source": "127.0.0.1:/x", "networked": True}
    assert folders.named_as_in(f"{in_fstab} {PATH} nfs\n", mount)["source"] == source


def test_other_peoples_exports_are_understood():
    text = '# /old *\n"/my data/" -ro a(rw) \\\n  10.0.0.0/8 # b\n/x\\040y (ro)\n'
    assert nfs_exports.parse(text) == {"/my data": ["a", "10.0.0.0/8"], "/x y": ["*"]}


@given(st.text(), paths)
@example("no line end", "/mnt/a b\u00a0c\u2028#\\040")
def test_fstab_keeps_every_byte_of_others_and_a_path_stays_text(theirs, path):
    first = fstab.with_entry(theirs, SOURCE, path, ["ro"]) + "later /x ext4\r\n"
    second = fstab.with_entry(first, "nas:/my share", path, ["rw"])
    assert first.startswith(theirs)
    assert [old for old, new in zip(first.split("\n"), second.split("\n"), strict=True) if old != new] == [
        f"{SOURCE} {storage.escape(path)} nfs ro 0 0"
    ]
    assert fstab.entry_for(second, path)[:2] == ("nas:/my share", ["rw"])
    assert nfs_exports.parse(nfs_exports.text_of(path, ["a"])) == {path: ["a"]}


@pytest.mark.skipif(not shutil.which("systemd-escape"), reason="needs systemd-escape")
@pytest.mark.parametrize("path", ["/mnt/shared", "/.my-share/a b\\c", "/mnt/é:%$_.x"])
def test_units_are_named_as_systemd_names_them(path):
    assert nfs_client.unit_name(path) == subprocess.check_output(["systemd-escape", "--path", path], text=True).strip()


def test_a_share_keeps_its_identity_and_a_copy_has_another(tmp_path):
    share = tmp_path / "share"
    share.mkdir()
    folders.leave_mark(share)
    identity = folders.read_folder(str(share))["identity"]
    folders.leave_mark(share)
    (share / "model").mkdir()
    assert folders.read_folder(str(share))["identity"] == identity
    assert folders.read_folder(str(shutil.copytree(share, tmp_path / "copy")))["identity"] != identity


@pytest.fixture
def dead(tmp_path, monkeypatch):
    """A folder whose file system never answers, and the calls that wait on it."""
    waiting, over, statvfs = [], threading.Event(), os.statvfs

    def hang(path):
        if path.startswith(f"{tmp_path}/dead"):
            waiting.append(path)
            over.wait()
        return statvfs(path)

    monkeypatch.setattr(os, "statvfs", hang)
    monkeypatch.setattr(storage, "PATIENCE_SECONDS", 0.5)
    monkeypatch.setattr(storage, "_mount_table", lambda: f"sda / ext4 rw\n{SOURCE} {tmp_path}/dead nfs4 rw\n")
    yield f"{tmp_path}/dead", waiting, over
    over.set()


def test_a_dead_server_is_waited_for_once_and_named(dead, tmp_path):
    point, waiting, _ = dead
    (tmp_path / "link").symlink_to("dead")
    _, found = folders.read_folders([f"{point}/model", f"{point}/venv", str(tmp_path)])
    assert [bool(folder["silence"]) for folder in found.values()] == [False, True, True]
    assert len(waiting) == 1
    with pytest.raises(storage.Silent, match=f"from {SOURCE} gives no answer"):
        storage.mount_of(f"{tmp_path}/link/model")


def test_slow_work_goes_on_while_the_server_answers_and_no_longer(dead, tmp_path):
    point, _, over = dead
    assert storage.while_answering(str(tmp_path), lambda: over.wait(1) or "read") == "read"
    with pytest.raises(storage.Silent):
        storage.while_answering(point, over.wait)
