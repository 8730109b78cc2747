"""Prompts with known answers, made from a seed. They ask only for copying and counting, which any model can do."""

from __future__ import annotations

import hashlib
import random
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

from ..engine.completions import Completion

# Where in a text its lists stand.
DEPTHS = {0.0: "start", 0.5: "middle", 1.0: "end"}
ANSWER_TOKENS = 4
# Most tokenizers have one token for each of these.
WORDS = """
apple anchor arrow basket battery beach bell bicycle blanket bottle bread bridge brush bucket butter button camera
candle canyon carpet castle chair cheese cherry circle clock cloud coffee copper cotton crystal desert diamond doctor
dragon drum eagle engine feather finger flower forest garden ginger glass guitar hammer harbor helmet honey horse island
jacket jungle kitchen ladder lemon lion magnet marble mirror monkey mountain needle ocean olive onion orange palace
paper pencil pepper piano pillow planet pocket potato rabbit radio river rocket saddle salmon shadow silver snake spider
spoon sugar table temple thunder ticket tiger tomato tower tunnel turtle valley velvet wagon wallet whale window winter
""".split()  # noqa: SIM905
# Every sentence has as many words, so a text's length in tokens can be foreseen.
_SENTENCE_PARTS = (
    ("The farmer", "A teacher", "Her brother", "The driver", "The mayor", "His friend", "A student", "The nurse"),
    ("walked to", "looked at", "talked about", "waited near", "wrote about", "drove past", "stayed in", "asked about"),
    ("the market", "the school", "the station", "the village", "the office", "the library", "the park", "the hotel"),
    ("last week", "after lunch", "on Sunday", "before dark", "that evening", "at noon", "once again", "in March"),
)
_LIST_WORDS, _GIVEN_WORDS = 6, 3

_Choice = TypeVar("_Choice")


@dataclass(frozen=True)
class Prompt:
    """`sentences` measures the text in which a list is hidden, and `depth` says where. A count has neither."""

    text: str
    expected: str
    max_tokens: int
    sentences: int = 0
    depth: float = 0

    @property
    def key(self) -> str:
        return hashlib.sha256(self.text.encode()).hexdigest()[:16]


def recall_prompts(seed: object, sentences: int, depths: Sequence[float] = tuple(DEPTHS)) -> list[Prompt]:
    """One text with a list of words at each depth. Each prompt ends with the beginning of one list."""
    chance = random.Random(f"recall {seed}")
    # Only `random` gives the same numbers on every version of Python.
    words = sorted(WORDS, key=lambda __: chance.random())
    lists = [words[place * _LIST_WORDS :][:_LIST_WORDS] for place in range(len(depths))]
    lines = [" ".join(_one_of(part, chance) for part in _SENTENCE_PARTS) + "." for __ in range(sentences)]
    for depth, listed in reversed(list(zip(depths, lists))):
        lines.insert(round(depth * sentences), f"Remember this list: {' '.join(listed)}.")
    text = " ".join(lines) + " The list again: "
    return [
        Prompt(text + " ".join(listed[:_GIVEN_WORDS]), " ".join(listed[_GIVEN_WORDS:]), ANSWER_TOKENS, sentences, depth)
        for depth, listed in zip(depths, lists)
    ]


def counting_prompt(seed: object, tokens: int) -> Prompt:
    """Models that are trained not to repeat themselves still count."""
    first = _one_of(range(1, 200), random.Random(f"count {seed}"))
    given, expected = range(first, first + 5), range(first + 5, first + 5 + tokens)
    return Prompt(", ".join(map(str, given)) + ",", ", ".join(map(str, expected)), tokens)


def _one_of(choices: Sequence[_Choice], chance: random.Random) -> _Choice:
    return choices[int(chance.random() * len(choices))]


def strays_at(prompt: Prompt, answer: Completion) -> int | None:
    """The place of the first token that is not the expected one."""
    return _follow(prompt, answer)[0]


def is_recalled(prompt: Prompt, answer: Completion) -> bool:
    """A small model may prefer another word. One that has lost the text does not even have the right one in mind."""
    place, rest = _follow(prompt, answer)
    if place is None:
        return bool(answer.text.strip())
    likeliest = map(_letters, answer.likeliest[place] if answer.likeliest else ())
    return any(len(token) > 1 and rest.startswith(token) for token in likeliest)


def _follow(prompt: Prompt, answer: Completion) -> tuple[int | None, str]:
    """Where the answer strays, and what was still expected there."""
    rest, was_blank = _letters(prompt.expected), False
    for place, token in enumerate(map(_letters, answer.tokens)):
        if token.startswith(rest):
            break
        # Some tokenizers give the space before a number a token of its own.
        if not rest.startswith(token) or (was_blank and not token):
            return place, rest
        rest, was_blank = rest[len(token) :], not token
    return None, rest


def _letters(text: str) -> str:
    """Engines show a token's leading space as a space, as the tokenizer's own mark for one, or not at all."""
    return re.sub(r"[\s\u2581\u0120]", "", text)
