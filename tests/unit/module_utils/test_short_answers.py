"""A plain prompt gets its 24 tokens only if the first few do not settle it."""

import pytest

from ansible_collections.rackrail.vllm.plugins.module_utils.answers import text
from ansible_collections.rackrail.vllm.plugins.module_utils.engine.client import WrongAnswer

CHECK = {"prompt": "The capital is", "chat": None, "expect": ["Paris"]}


class Engine:
    """It continues one text, a listed token at a time."""

    def __init__(self, *tokens):
        self.tokens, self.made = [*tokens, *[" and"] * 24], 0

    def json(self, path, body, rank):
        assert body["prompt"] == CHECK["prompt"] + "".join(self.tokens[: self.made])
        start, self.made = self.made, self.made + body["max_tokens"]
        return {"choices": [{"text": "".join(self.tokens[start : self.made]), "finish_reason": "length"}]}


@pytest.mark.parametrize(("before", "made"), [(0, 8), (7, 24), (20, 24)])
def test_a_right_answer_passes_wherever_it_comes(before, made):
    engine = Engine(*[" er"] * before, " Paris")
    assert ("Paris" in text.ask(engine, "m", CHECK, None)["answer"], engine.made) == (True, made)


def test_a_longer_word_that_is_cut_after_the_right_letters_is_wrong():
    with pytest.raises(WrongAnswer):
        text.ask(Engine(*[" er"] * 7, " Paris", "ian"), "m", CHECK, None)
