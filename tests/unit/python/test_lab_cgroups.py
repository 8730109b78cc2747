from rackrail.lab import cgroups


def test_a_process_that_the_kernel_cannot_name_is_not_ours_to_signal(tmp_path):
    (tmp_path / "node1").mkdir()
    (tmp_path / "cgroup.procs").write_text("0\n41\n")
    (tmp_path / "node1/cgroup.procs").write_text("42\n0\n")
    assert cgroups.processes(tmp_path) == [41, 42]
