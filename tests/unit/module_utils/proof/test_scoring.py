import pytest
from made_up_model import MadeUpModel

from ansible_collections.rackrail.vllm.plugins.module_utils.engine.completions import Engine
from ansible_collections.rackrail.vllm.plugins.module_utils.proof.findings import Failed
from ansible_collections.rackrail.vllm.plugins.module_utils.proof.grading import interval, is_right, is_worse
from ansible_collections.rackrail.vllm.plugins.module_utils.proof.scoring import ask_questions, require_floor, score_of


@pytest.mark.parametrize(
    ("expected", "reply", "right"),
    [
        ("72", "She sold 48 and 24, so 72 in all.", True),
        ("72", "72 is too many, so 71.", False),
        ("72", "The answer is 72, over 2 months.", True),
        ("72", "48 + 24\n#### 72", True),
        ("72", "#### 1. The sum\nIt makes 72", True),
        ("18", "So $\\boxed{\\$18.00}$ for 9 eggs", True),
        ("70,000", "It is $70{,}000.", True),
        ("70000", "It is 70,000 dollars", True),
        ("3", "That is 10-3", True),
        ("-3", "It falls to \u22123.", True),
        ("3", "It falls to -3.", False),
        ("0.5", "About .5", True),
        ("5", "About 0.5", False),
        ("72", "The answer is 6 * 12 = 72", True),
        ("72", "**Answer:** 6 trays hold **72** eggs.", True),
        ("-5", "The answer is -$5", True),
        ("1", "\\boxed{\\frac{1}{2}}", False),
        ("A", "The answer is A because it is", True),
        ("18", "Answer: She sells 9 eggs and makes $18.", True),
        ("72", "\\boxed{72}. Let me see that the answer is right: 72/6 = 12", True),
        ("72", "#### 72.00 eggs, from 6 trays", True),
        ("7", "", False),
        ("B", "A is wrong. The answer is (B), not C.", True),
        ("A", "A tiger is right: B", False),
        ("New  York", "It is in new york.", True),
        ("Paris", "A Parisian would know", False),
        ("\u00c9cole", "une \u00e9cole", True),
    ],
)
def test_a_reply_is_judged_by_its_final_answer(expected, reply, right):
    assert is_right(expected, reply) == right


@pytest.mark.parametrize(("right", "asked", "low", "high"), [(190, 200, 0.9104, 0.9726), (0, 10, 0, 0.2775)])
def test_the_interval_is_wilsons(right, asked, low, high):
    assert interval(right, asked) == pytest.approx((low, high), abs=1e-4)


def test_answers_that_change_both_ways_are_noise():
    assert [is_worse(*counts) for counts in ((0, 0), (9, 0), (10, 0), (30, 22), (60, 22))] == [0, 0, 1, 0, 1]


def test_only_a_sample_gets_the_benefit_of_its_margin():
    marks = [{"right": number < 17, "cut_off": False, "refused": False} for number in range(20)]
    require_floor(score_of(marks, 1000, 8), 0.9)
    with pytest.raises(Failed, match="17 of 20 right"):
        require_floor(score_of(marks, 20, 8), 0.9)


def test_a_question_that_is_too_long_is_wrong_and_the_time_limit_stops_new_ones():
    questions = [{"line": number, "question": "What is 1 plus 2?", "answer": "3"} for number in range(30)]
    questions[4]["question"] *= 200
    with MadeUpModel() as model:
        options = {"concurrency": 3, "max_tokens": 8, "seed": 0}
        whole, cut = (ask_questions(Engine(model.endpoint, "m"), questions, seconds=n, **options) for n in (60, 0))
    assert [(mark["line"], mark["refused"]) for mark in whole if not mark["right"]] == [(4, True)]
    assert (len(whole), len(cut)) == (30, 3)
