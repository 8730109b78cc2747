"""AMD's example, as replicas of two nodes with eight rails each."""

import functools

import yaml
from clock import medians
from running import ROOT, rackrail, run

PEAK_KIB = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True, stdout=s.DEVNULL); print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"  # noqa: E501


def inventory_of(nodes, folder):
    settings = yaml.safe_load((ROOT / "inventories/prod/group_vars/gpu_nodes.yml").read_text())
    settings["rackrail_rail_subnet"] = "10.64.0.0/20"
    settings["rackrail_services"]["deepseek"]["replicas"] = nodes // 2
    path = folder / f"{nodes}.yml"
    path.write_text(yaml.safe_dump({"gpu_nodes": {"hosts": {f"gpu[1:{nodes}].example.com": None}, "vars": settings}}))
    return path


def test_an_offline_plan(tmp_path, record):
    paths = [inventory_of(nodes, tmp_path) for nodes in (100, 512, 1024)]
    plans = [functools.partial(rackrail, "plan", "--offline", "--json", "-i", path) for path in paths]
    assert plans[-1]().stdout.count('"node_rank"') == 1024
    # The slopes are differences of half a second, so they need more rounds than a ratio does.
    listing, shown, small, half, large = medians(
        lambda: run("ansible-inventory", "--list", "-i", paths[-1]),
        lambda: rackrail("plan", "--offline", "-i", paths[-1]),
        *plans,
        rounds=9,
    )
    for what, taken in (("plan of 1,024 nodes", shown), ("the same as JSON", large)):
        record(f"{what} / ansible-inventory", taken / listing, f"{taken:.1f} s, {listing:.1f} s", most=3)
    early, late = (half - small) / 412 * 1000, (large - half) / 512 * 1000
    record("time for a node past 512 / before", late / early, f"{late:.1f} ms, {early:.1f} ms", most=1.2)
    peak = int(run("python", "-c", PEAK_KIB, "rackrail", *plans[-1].args).stdout)
    record("its memory, MB", peak * 1024 / 1e6, "the largest process", most=500)
