import pytest

from ansible_collections.rackrail.vllm.plugins.plugin_utils.base.problems import Refusal
from ansible_collections.rackrail.vllm.plugins.plugin_utils.settings.questions import LARGEST_FILE, read_questions

CLEAN = [("Où est-il, là?", "Paris"), ("2 + 2?", "4")]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.jsonl", '{"question": "Où est-il, là?", "answer": "Paris"}\n\n{"question": "2 + 2?", "answer": 4}\n'),
        (
            "a.json",
            '{"prompt": "Où est-il, là?", "expected": "Paris"}\n{"prompt": "2 + 2?", "expected": "2+2\\n#### 4"}',
        ),
        ("a.CSV", 'Question,Answer,\n"Où est-il, là?", Paris,\n2 + 2?,"2+2\n#### 4",\n,,\n'),
        ("a.csv", "sep=;\nid;question;answer\n1;Où est-il, là?;Paris\n2;2 + 2?;4"),
        ("a.tsv", "question\tanswer\nOù est-il, là?\tParis\n2 + 2?\t4\n"),
    ],
)
@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_a_file_as_people_save_it_gives_the_clean_files_questions(tmp_path, name, text, encoding, newline):
    (tmp_path / name).write_text(text, encoding, newline=newline)
    assert [(one["question"], one["answer"]) for one in read_questions(tmp_path / name)] == CLEAN


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", b"", "has no questions"),
        ("a.csv", b"question,answer\n", "has no questions"),
        ("a.csv", b"question,result\na,b", "has no column `answer`, only question, result"),
        (
            "a.csv",
            b"question,answer\na,b\nc,\n,d",
            "line 3 has no text or number as its answer; line 4 has no question",
        ),
        ("a.csv", b"question,answer\na, b,c", "line 2 has 3 fields.*\n  Put quotes around"),
        ("a.csv", b'question,answer\n"a,b\nc,d', "a quote on line 2 is not closed .*\n  Close it or double it.$"),
        ("a.csv", "question,answer\noù,b".encode("cp1252"), "a.csv:2: this is not UTF-8.\n  Save the file as UTF-8.$"),
        ("a.json", b'[{"question": "a", "answer": "b"}]', "it is one JSON array.\n  Put each object on a line"),
        ("a.jsonl", b'{"question": "a", "answer": ["b"]}\n{"question"', "line 1 has no text .*; line 2 is not JSON"),
        ("a.jsonl", b'{"question": "a", "choices": ["b", "c"], "answer": 1}', "line 1 has choices that are not in"),
        ("a.csv", b"question,A,B,answer\nx or y?,x,y,A\nwhich?,x,y,B", "line 3 has choices that are not in"),
        ("a.xlsx", b"PK", "does not say what it is"),
        ("a.jsonl", bytes(LARGEST_FILE + 1), "is larger than 20 MB"),
    ],
    ids=range(13),
)
def test_a_file_that_would_give_another_score_is_refused(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(Refusal, match=message):
        read_questions(tmp_path / name)
