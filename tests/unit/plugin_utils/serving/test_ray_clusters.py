import io
import zipfile

import pytest
from clusters import Site, engine, final_door, nodes_of, offline, option, refused, service, todo_of

from ansible_collections.rackrail.vllm.plugins.plugin_utils.base import zip_archive

RAY = {"image": "rocm/ray:1"}


def work(**keys):
    return {"ray_clusters": {"work": {"engine": RAY, **keys}}}


def test_a_cluster_and_a_service_divide_the_gpus_and_the_ports():
    plan = offline(
        services={"llm": service(hosts="gpu01", layout={"tensor": 2})}, gpu_model="MI300X", **work(hosts="gpu01")
    )
    (ray,), (vllm,) = plan["ray_clusters"]["work"]["nodes"], nodes_of(plan)
    assert sorted(vllm["gpus"] + ray["gpus"]) == list(range(8))
    assert ray["env"]["HIP_VISIBLE_DEVICES"] == ",".join(map(str, ray["gpus"]))
    assert option(ray, "--num-gpus") == "6"
    assert int(option(ray, "--port")) // 1000 != int(option(vllm, "--port")) // 1000
    whole = {"llm": service(layout={"tensor": 8, "pipeline": 2})}
    assert "GPU" in refused(offline, services=whole, **work(gpus_per_node=1))


def test_the_dashboard_stays_on_loopback_and_wants_a_token():
    plan = offline(services={}, ray_args={"dashboard-host": "0.0.0.0"}, **work())
    head, worker = plan["ray_clusters"]["work"]["nodes"]
    assert (option(head, "--dashboard-host"), head["env"]["RAY_AUTH_MODE"]) == ("127.0.0.1", "token")
    assert option(worker, "--address") == f"192.168.50.2:{option(head, '--port')}"
    assert "rackrail_firewall" in refused(
        offline, services={}, firewall=False, **work(engine={**RAY, "ray_version": "2.51.1"})
    )


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"layout": {"tensor": 2}}, "work.layout: a Ray cluster has no such setting"),
        ({"engine": None}, "work.engine: this is required"),
        ({"apps": {"a": {}}}, "work.apps.a.import_path: this is required"),
        ({"apps": {"a": {"import_path": "m:a", "route": "/a b"}}}, "apps.a.route: "),
        ({"apps": {"a": {"import_path": "m:a"}, "b": {"import_path": "m:b", "route": "/a"}}}, "a has the route /a too"),
        ({"apps": {"a": {"import_path": "m:a", "env": {"HF_TOKEN": "x"}}}}, "Put it in the cluster's `env`"),
        ({"apps": {"a": {"import_path": "m:a", "folder": "nowhere"}}}, "there is no folder /inv/nowhere"),
    ],
)
def test_a_mistake_is_named(keys, words):
    assert words in refused(offline, services={}, **work(**keys))


def test_a_name_cannot_be_both():
    assert "a service has this name too" in refused(offline, services={"work": service()}, **work())


def test_an_application_or_a_model_restarts_nothing_and_a_variable_does():
    site = Site()
    site.deploy(services={}, **work())
    assert todo_of(site.plan(services={}, **work())) == {}
    more = work(apps={"a": {"import_path": "m:a"}}, models=["org/model"])
    plans = [site.plan(services={}, **keys) for keys in (more, work(env={"A": 1}))]
    assert [plan["ray_clusters"]["work"]["change"] for plan in plans] == ["none", "restart"]
    assert final_door(plans[0], "work")["routes"] == ["/a"]


def test_an_image_needs_ray_and_no_vllm():
    site = Site()
    for report, is_refused in (({"ray": None}, True), ({"vllm": None}, False)):
        for facts in site.facts.values():
            facts["engines"][RAY["image"]] = {**engine(), "report": {**engine()["report"], **report}}
        if is_refused:
            assert "Ray" in refused(site.plan, services={}, **work())
        else:
            assert site.plan(services={}, **work())["ray_clusters"]["work"]["change"] == "start"


def test_code_packs_to_the_same_bytes_and_without_secrets_or_venvs(tmp_path):
    for name in ("app.py", "sub/b.py", ".env", "credentials/llm.key", "env/pyvenv.cfg", "__pycache__/a.pyc"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("x")
    (tmp_path / "sub/loop").symlink_to(tmp_path)
    first = zip_archive.pack_folder(tmp_path)
    (tmp_path / "app.py").touch()
    assert zip_archive.pack_folder(tmp_path) == first
    assert zipfile.ZipFile(io.BytesIO(first)).namelist() == ["app.py", "sub/b.py"]
    with (tmp_path / "data.bin").open("wb") as large:
        large.truncate(zip_archive.LIMIT)
    assert "Keep data, such as data.bin, on the nodes' storage" in refused(zip_archive.pack_folder, tmp_path)
