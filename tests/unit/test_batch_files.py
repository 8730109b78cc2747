import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rackrail import InputError
from rackrail.batch.answers import write_rows
from rackrail.batch.job import Journal
from rackrail.batch.prompts import read_prompts


def read(tmp_path, name, content, column=None):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return [(row.number, row.prompt or row.fault) for row in read_prompts(tmp_path / name, column)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("between", [",", ";", "\t"])
def test_a_table_is_read_as_spreadsheets_save_it(tmp_path, encoding, end, between):
    text = end.join(["|", "id| Prompt ", '1|"Grüße, ""du""; ja"', "", "|", "2|b|", ""]).replace("|", between)
    assert read(tmp_path, "a.CSV", text.encode(encoding)) == [(3, 'Grüße, "du"; ja'), (6, "b")]


def test_one_column_keeps_its_commas_and_excels_first_line_is_passed_over(tmp_path):
    assert read(tmp_path, "a.csv", "prompt\nYes, and; no\n") == [(2, "Yes, and; no")]
    assert read(tmp_path, "a.csv", "sep=;\nid;q\n1;a,b\n", "q") == [(3, "a,b")]


def test_a_tables_messages_are_a_chat(tmp_path):
    chat = [{"role": "user", "content": "a"}]
    write_rows(tmp_path / "a.csv", [{"messages": own} for own in (chat, "[{'role': 'user'}]", "[1] says so")])
    found = [row.prompt or row.fault for row in read_prompts(tmp_path / "a.csv")]
    assert found == [chat, "has messages that are not JSON", "[1] says so"]


def test_each_bad_line_is_set_aside_with_its_reason(tmp_path):
    chat = [{"role": "user", "content": "a"}]
    lines = [b'\xef\xbb\xbf{"prompt": "a\xe2\x80\xa8b"}', b"", b"{oops", b"[1]", b'{"prompt": " "}', b'{"prompt": 5}']
    lines += [b'{"prompt": "\xff"}', json.dumps({"messages": chat}).encode()]
    assert read(tmp_path, "a.jsonl", b"\r\n".join(lines)) == [
        (1, "a\u2028b"),
        (3, "is not JSON (Expecting property name enclosed in double quotes)"),
        (4, "is not a JSON object"),
        (5, "has no prompt"),
        (6, "has a prompt that is neither text nor a list of messages with a role and text"),
        (7, "is not valid UTF-8"),
        (8, chat),
    ]


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.txt", "a", "End its name in"),
        ("a.csv", "", "it is empty"),
        ("a.csv", "id,promt\n1,a\n", "Did you mean promt"),
        ("a.csv", 'id,prompt\n1,"open\n2,b\n', "a quote on line 2 is not closed"),
        ("a.csv", "prompt,prompt\na,b\n", "two columns have one name"),
        ("a.parquet", "not parquet", "Cannot read"),
    ],
)
def test_a_file_that_cannot_be_used_is_refused_whole(tmp_path, name, content, words):
    with pytest.raises(InputError, match=words):
        read(tmp_path, name, content)


@pytest.mark.parametrize("kind", ["jsonl", "csv", "tsv", "parquet"])
@settings(max_examples=25)
@given(
    st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\0")).filter(str.strip), min_size=1, max_size=4)
)
def test_any_text_comes_back_as_it_was_written(tmp_path_factory, kind, prompts):
    file = tmp_path_factory.getbasetemp() / f"texts.{kind}"
    write_rows(file, [{"id": str(number), "prompt": own} for number, own in enumerate(prompts)])
    assert [row.prompt for row in read_prompts(file)] == prompts


@pytest.mark.parametrize("debris", [b"", b'{"format": 1, "row": 3, "ans', b'\0\0\0"row": 3}\n'])
def test_the_journal_takes_each_row_once_and_opens_after_a_power_cut(tmp_path, debris):
    file = tmp_path / "journal.jsonl"
    file.write_bytes(b'{"format": 1, "row": 1, "answer": "first"}\n' + debris)
    Journal(file).add({"row": row, "answer": "second"} for row in (1, 3, 3))
    assert list(map(json.loads, file.read_text().splitlines())) == [
        {"format": 1, "row": 1, "answer": "first"},
        {"format": 1, "row": 3, "answer": "second"},
    ]


def test_a_row_that_was_set_aside_is_tried_again(tmp_path):
    Journal(tmp_path / "journal").add([{"row": 1, "fault": "is too long"}, {"row": 2, "answer": ""}])
    assert Journal(tmp_path / "journal").done == {2}
