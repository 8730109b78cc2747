import contextlib
import csv
import json
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rackrail import InputError
from rackrail.batch import running
from rackrail.batch.answers import write_rows
from rackrail.batch.job import MARK, Endings, Journal, tell
from rackrail.batch.prompts import read_prompts


def read(tmp_path, name, content, column=None, **options):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return [(row.number, row.prompt or row.fault) for row in read_prompts(tmp_path / name, column, **options)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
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
    write_rows(tmp_path / "a.csv", [{"messages": messages} for messages in (chat, "[{'role': 'user'}]", "[1] says so")])
    found = [row.prompt or row.fault for row in read_prompts(tmp_path / "a.csv")]
    assert found == [chat, "has messages that are not JSON", "[1] says so"]


def test_each_bad_line_is_set_aside_with_its_reason(tmp_path):
    chat = [{"role": "user", "content": "a"}]
    lines = [b'\xef\xbb\xbf{"prompt": "a\xe2\x80\xa8b"}', b"", b"{oops", b"[1]", b'{"prompt": " "}', b'{"prompt": 5}']
    lines += [b'{"prompt": "\\ud800"}', json.dumps({"messages": chat}).encode()]
    assert read(tmp_path, "a.jsonl", b"\r\n".join(lines)) == [
        (1, "a\u2028b"),
        (3, "is not JSON (Expecting property name enclosed in double quotes)"),
        (4, "is not a JSON object"),
        (5, "has no prompt"),
        (6, "has a prompt that is neither text nor a list of messages with a role and text"),
        (7, "has half of a surrogate pair, which is not valid Unicode"),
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
    write_rows(file, [{"id": str(number), "prompt": prompt} for number, prompt in enumerate(prompts)])
    found = [row.prompt for row in read_prompts(file, quotes="csv")]
    for text, prompt in zip(found, prompts, strict=True):
        assert text == prompt or (kind in ("csv", "tsv") and text == f"'{prompt}")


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


@pytest.mark.parametrize(
    ("name", "text"), [("a.csv", "prompt\r\nok\r\n{}\r\n"), ("a.jsonl", '{{"prompt": "ok"}}\n\n{{"prompt": "{}"}}')]
)
@pytest.mark.parametrize(("encoding", "prompt"), [("cp1251", "Столица России"), ("cp1250", "Łódź"), ("gbk", "首都")])
def test_a_code_page_is_never_guessed(tmp_path, name, text, encoding, prompt):
    content = text.format(prompt)
    with pytest.raises(InputError, match=rf"{name}:3: this is not UTF-8.*--encoding"):
        read(tmp_path, name, content.encode(encoding))
    for saved_as in (encoding, "utf-8-sig", "utf-16"):
        assert read(tmp_path, name, content.encode(saved_as), encoding=encoding)[1] == (3, prompt)


@pytest.mark.parametrize("option", [{"encoding": "cp9"}, {"encoding": "base64"}, {"quotes": "txet"}])
def test_a_wrong_option_is_named(tmp_path, option):
    with pytest.raises(InputError, match=f"--{next(iter(option))}"):
        read(tmp_path, "a.csv", "prompt\na\n", **option)


@pytest.mark.parametrize("name", ["a.csv", "a.tsv"])
@pytest.mark.parametrize("shape", ["{prompt}", "{id}|{prompt}", "{prompt}|{id}", "{topic}|{prompt}|{id}"])
def test_a_stray_quote_and_an_inch_mark_do_not_merge_rows(tmp_path, name, shape):
    prompts = ['"Explain TCP', "Name a colour", "What is DNS?", 'Convert 12"', "Last"]
    lines = [shape.format(prompt="prompt", id="id", topic="topic")]
    lines += [shape.format(prompt=prompt, id=number, topic="misc") for number, prompt in enumerate(prompts)]
    text = "\n".join(lines).replace("|", "," if name == "a.csv" else "\t")
    with pytest.raises(InputError, match=r"lines 2 and 5 .* --quotes text.* --quotes csv"):
        read(tmp_path, name, text)
    assert read(tmp_path, name, text, quotes="text") == list(enumerate(prompts, 2))
    assert [number for number, _ in read(tmp_path, name, text, quotes="csv")] == [2, 6]


@pytest.mark.parametrize("dialect", [csv.excel, csv.excel_tab])
@pytest.mark.parametrize("columns", [["prompt"], ["id", "prompt"], ["prompt", "id"], ["topic", "prompt"]])
def test_a_spreadsheets_quoted_cells_are_read_whole(tmp_path, dialect, columns):
    prompts = [
        "line 1\nline 2",
        "Hello, John\nThanks, Bob",
        'Say "hi"\n\nor 12"',
        "Add:\n2+2",
        "Find:\nf(1,2)",
        '"Quoted"',
        "a\tb",
    ]
    file = tmp_path / ("a.csv" if dialect is csv.excel else "a.tsv")
    with file.open("w", newline="") as stream:
        writer = csv.DictWriter(stream, columns, dialect=dialect, extrasaction="ignore")
        writer.writeheader()
        writer.writerows({"id": number, "topic": "misc", "prompt": prompt} for number, prompt in enumerate(prompts))
    assert [row.prompt for row in read_prompts(file)] == prompts


@pytest.mark.parametrize("start", ["", "1\t"])
def test_a_tsv_prompt_that_begins_with_a_quotation_is_taken_as_typed(tmp_path, start):
    prompts = ['"To be" is from which play?', '"Not closed', "plain", '"Carpe diem"', '"Veni, vidi"', 'A 12" pipe']
    text = start.replace("1", "id") + "prompt\n" + "".join(f"{start}{prompt}\n" for prompt in prompts)
    assert read(tmp_path, "a.tsv", text) == list(enumerate(prompts, 2))


def test_excel_quotes_a_comma_in_tsv_and_others_quote_everything(tmp_path):
    assert read(tmp_path, "a.tsv", 'id\tprompt\n1\t"Yes, no"\n') == [(2, "Yes, no")]
    assert read(tmp_path, "a.tsv", '"id"\t"prompt"\n"1"\t"Yes"\n') == [(2, "Yes")]


def test_a_title_above_the_header_is_passed_over(tmp_path):
    assert read(tmp_path, "a.csv", "Questions, March\n\nid;prompt\n1;a\n") == [(4, "a")]


def test_openais_list_of_parts_is_taken(tmp_path):
    text, image = [{"type": "text", "text": word} for word in "ab"], [{"type": "image_url", "image_url": {"url": "x"}}]
    lines = [json.dumps({"messages": [{"role": "user", "content": parts}]}) for parts in (text, text + image)]
    assert read(tmp_path, "a.jsonl", "\n".join(lines)) == [
        (1, [{"role": "user", "content": "a\nb"}]),
        (2, "has a message with a part that is not text, and a batch takes only text"),
    ]


@pytest.mark.parametrize("line", ["[" * 100_000, '{"prompt": "a", "x": ' + "[" * 500 + "]" * 500 + "}"], ids=len)
def test_endless_nesting_is_a_bad_row(tmp_path, line):
    assert read(tmp_path, "a.jsonl", f'{{"prompt": "a"}}\n{line}')[1] == (2, "is not JSON (nested more than 100 deep)")
    assert read(tmp_path, "a.csv", "messages\n[{" + '"a":' + "[" * 100_000) == [(2, "has messages that are not JSON")]


def rows_in(file):
    if file.suffix in (".csv", ".tsv"):
        assert file.read_bytes().startswith(b"\xef\xbb\xbf")
        with file.open(encoding="utf-8-sig", newline="") as stream:
            return list(csv.DictReader(stream, delimiter="," if file.suffix == ".csv" else "\t"))
    return [row.fields for row in read_prompts(file)]


@pytest.mark.parametrize("kind", ["csv", "tsv", "jsonl", "parquet"])
def test_no_cell_becomes_a_formula(tmp_path, kind):
    formulas = ['=HYPERLINK("http://example.com")', "+1+1", "-2+3", "@SUM(A1)", "\t=1", "\r\n =1", "\uff1d1"]
    harmless = ["-5", "+3.5e3", "a=b", "Grüße"]
    write_rows(file := tmp_path / f"a.{kind}", [{"prompt": text, "=name": text} for text in formulas + harmless])
    mark = "'" if kind in ("csv", "tsv") else ""
    expected = [mark + text for text in formulas] + harmless
    assert rows_in(file) == [{"prompt": text, f"{mark}=name": text} for text in expected]


@pytest.mark.parametrize(
    ("sampling", "tokens", "reason"),
    [
        ({}, [7, 2], "stop"),
        ({}, [7, 4], "stop"),
        ({}, [2, 7], "length"),
        ({"stop_token_ids": [7]}, [8, 7], "stop"),
        ({"stop": "8 9"}, [7, 8, 9], "stop"),
        ({"stop": ["9 8"]}, [7, 8, 9], "length"),
        ({"ignore_eos": True}, [7, 2], "length"),
    ],
)
def test_an_answer_that_nothing_stopped_was_cut_off(tmp_path, sampling, tokens, reason):
    (tmp_path / "generation_config.json").write_text('{"eos_token_id": [3, 4]}')
    tokenizer = SimpleNamespace(eos_token_id=2, decode=lambda tokens: " ".join(map(str, tokens)))
    marked = Endings(tmp_path, tokenizer, sampling).marked({"row": 1, "answer": "a", "tokens": tokens})
    assert marked == {"row": 1, "answer": "a", "finish_reason": reason}


@pytest.fixture
def finished(tmp_path, monkeypatch):
    """Runs a batch on a cluster whose head is this machine, and whose job has left this journal."""

    def run(prompts, output, journal):
        def lines(argv):
            asked.append(argv[1])
            return [json.dumps({"format": 1, **outcome}).encode() for outcome in journal]

        asked = []
        head = SimpleNamespace(spec={"home": ""}, lines=lines)
        cluster = SimpleNamespace(jobs=lambda _: contextlib.nullcontext(SimpleNamespace(head=head)))
        for step in ("_job_for", "_see_through"):
            monkeypatch.setattr(running, step, lambda *_: None)
        (tmp_path / "in.csv").write_text(prompts)
        return running.run_batch(cluster, tmp_path / "in.csv", tmp_path / output, model="/m"), asked[0]

    return run


@pytest.mark.parametrize("kind", ["csv", "tsv", "jsonl", "parquet"])
def test_a_cut_off_answer_is_marked_and_counted_and_the_first_releases_journal_is_taken_up(tmp_path, finished, kind):
    journal = [{"row": 2, "answer": "from 0.1.0"}]
    journal += [{"row": row, "answer": "x", "finish_reason": why} for row, why in ((3, "stop"), (4, "length"))]
    result, name = finished("prompt\na\nb\nc\n", f"out.{kind}", journal)
    assert name == "/batches/batch-292402e3dc35a950.jsonl"
    assert (result["answered"], result["cut_off"], result["notices"]) == (3, 1, [])
    assert [row["finish_reason"] or None for row in rows_in(tmp_path / f"out.{kind}")] == [None, "stop", "length"]


def test_an_earlier_finish_reason_is_kept_and_lines_that_may_be_rows_are_named(tmp_path, finished):
    journal = [{"row": 2, "answer": "x", "finish_reason": "stop"}]
    result, _ = finished('finish_reason,prompt\nlength,"Hi\nBye, Bob"\n', "out.jsonl", journal)
    (row,) = rows_in(tmp_path / "out.jsonl")
    assert (row["finish_reason"], row["answer_finish_reason"]) == ("length", "stop")
    assert "from line 2" in result["notices"][0]


def test_a_row_is_never_taken_for_the_header(tmp_path):
    with pytest.raises(InputError, match="no column"):
        read(tmp_path, "a.csv", "text,label\nhello,greeting\nwrite a poem,prompt\nfoo,bar\n")


@pytest.mark.parametrize("text", ["Prompt,\n\nid,prompt\n1,a\n", "Q4\n\nprompt\na\n", "Q4, final\n\nid,prompt\n1,a\n"])
def test_nor_is_a_title(tmp_path, text):
    assert read(tmp_path, "a.csv", text) == [(4, "a")]


def test_a_json_array_is_not_read_in_part(tmp_path):
    with pytest.raises(InputError, match="one JSON array"):
        read(tmp_path, "a.jsonl", '[\n{"prompt": "a"},\n{"prompt": "b"}\n]\n')


def test_progress_keeps_its_line_while_other_threads_log():
    writes = []
    with contextlib.redirect_stdout(SimpleNamespace(write=writes.append, flush=lambda: None)):
        tell(stage="answering", done=45)
    assert f'{MARK}{{"stage": "answering", "done": 45}}' in "(Worker pid=7) done".join(writes).split("\n")


def test_writing_the_answers_leaves_a_users_file_of_a_similar_name(tmp_path):
    (tmp_path / "a.jsonl.new").write_text("mine")
    write_rows(tmp_path / "a.jsonl", [{"id": "1"}])
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {
        "a.jsonl.new": "mine",
        "a.jsonl": '{"id": "1"}\n',
    }
