"""`rackrail usage` on a narrow terminal."""

from rackrail.cli import usage


def test_each_block_of_a_folded_table_says_whose_row_it_is(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "60")
    counts = {"requests": 2, "prompt_tokens": 1500, "completion_tokens": 8, "audio_seconds": 0, "unfinished": 1}
    usage._show([{"day": "2027-01-02", "key": "search", "model": "embed", **counts}])
    rows = [line.split() for line in capsys.readouterr().out.splitlines() if line.startswith("2027")]
    assert rows == [["2027-01-02", "search", "embed", "2", "1,500"], ["2027-01-02", "search", "embed", "8", "1"]]
