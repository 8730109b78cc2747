"""A user's file of questions and answers. A row that cannot be used is refused, since it would change the score."""

import itertools
from collections.abc import Sequence
from pathlib import Path

from ...module_utils.contracts.proof import Question
from ...module_utils.proof.grading import expected_of
from ..base.csv_rows import Row, Unreadable
from ..base.problems import refusal
from ..base.text_rows import JSON_SUFFIXES, TABLE_SUFFIXES, Undecodable, matching, read_rows

LARGEST_FILE = 20_000_000
_QUESTION_COLUMNS = ("question", "prompt", "problem", "input")
_ANSWER_COLUMNS = ("answer", "expected", "expect", "target")
_CHOICE_COLUMNS = ("choices", "options", *"ABCDEFGH")
_FORM = "Give each row a `question` and an `answer`."
_FAULTS_SHOWN = 5


def read_questions(file: Path) -> list[Question]:
    rows = _rows_of(file)
    columns = {name for row in rows if isinstance(row.fields, dict) for name in row.fields}
    if not rows:
        raise refusal(f"{file} has no questions", _FORM)
    for wanted in (_QUESTION_COLUMNS, _ANSWER_COLUMNS):
        if columns and not matching(columns, wanted):
            raise refusal(f"{file} has no column `{wanted[0]}`, only {', '.join(sorted(columns)[:10])}", _FORM)
    if matching(columns, _CHOICE_COLUMNS) and (hiding := next(filter(_hides_choices, rows), None)):
        fix = "The model sees only the question. Put the choices into it, and give the letter as the answer."
        raise refusal(f"in {file}, line {hiding.number} has choices that are not in its question", fix)
    questions, faults = [], []
    for row in rows:
        question, answer = _cell(row, _QUESTION_COLUMNS), expected_of(_cell(row, _ANSWER_COLUMNS))
        if fault := row.fault or (
            "has no question" if not question else "" if answer else "has no text or number as its answer"
        ):
            faults.append(f"line {row.number} {fault}")
        questions.append(Question(line=row.number, question=question, answer=answer))
    if faults:
        more = f"; and {len(faults) - _FAULTS_SHOWN:,} more" if len(faults) > _FAULTS_SHOWN else ""
        is_table = file.suffix.lower() in TABLE_SUFFIXES and any(row.fault for row in rows)
        fix = "Put quotes around a cell that has the separator, and double a quote inside it." if is_table else _FORM
        raise refusal(f"in {file}, {'; '.join(itertools.islice(faults, _FAULTS_SHOWN))}{more}", fix)
    return questions


def _rows_of(file: Path) -> list[Row]:
    try:
        if file.stat().st_size > LARGEST_FILE:
            raise refusal(f"{file} is larger than {LARGEST_FILE // 10**6} MB", "Take a sample of its questions.")
        if file.suffix.lower() not in (*JSON_SUFFIXES, *TABLE_SUFFIXES, ".json"):
            fix = "Save a spreadsheet as CSV UTF-8. End a text file's name in .jsonl, .csv or .tsv (tabs)."
            raise refusal(f"the name of {file} does not say what it is", fix)
        # GSM8K's answers have several lines, which must not be taken for rows between two stray quotes.
        rows = read_rows(file, _QUESTION_COLUMNS, quotes="csv") if file.suffix.lower() == ".csv" else []
        return (
            rows if any("####" in _cell(row, _ANSWER_COLUMNS) for row in rows) else read_rows(file, _QUESTION_COLUMNS)
        )
    except OSError as error:
        raise refusal(f"cannot read {file}: {error.strerror}", "Give the path of a JSONL, CSV or TSV file.") from error
    except Unreadable as error:
        what, __, fix = str(error).rpartition(". ")
        raise refusal(what if isinstance(error, Undecodable) else f"in {file}, {what}", f"{fix}.") from error


def _hides_choices(row: Row) -> bool:
    fields, question = row.fields if isinstance(row.fields, dict) else {}, _cell(row, _QUESTION_COLUMNS)
    cells = (fields[name] for name in matching(fields, _CHOICE_COLUMNS))
    choices = (choice for cell in cells for choice in (cell if isinstance(cell, list) else [cell]))
    return any(str(choice).strip() not in question for choice in choices if isinstance(choice, (str, int, float)))


def _cell(row: Row, wanted: Sequence[str]) -> str:
    fields = row.fields if isinstance(row.fields, dict) else {}
    cells = (fields[name] for name in matching(fields, tuple(wanted)))
    return next((str(cell).strip() for cell in cells if isinstance(cell, (str, int, float))), "")
