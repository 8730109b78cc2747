"""How long a request may be, as vLLM works it out from a model's config."""

from dataclasses import dataclass

from .fields import Fields

_UNSCALED = ("llama3", "longrope", "su", "proportional")


@dataclass(frozen=True)
class Positions:
    """`stated` is the config's own figure, or 0 if it has none. `scaled` is what RoPE's factor makes of it.

    `short` is the length up to which a model with LongRoPE needs no scaling, and 0 for any other model.
    If `stated` already `includes_factor`, `scaled` is only the length of vLLM's table of angles.
    """

    stated: int
    scaled: int
    is_yarn: bool = False
    short: int = 0
    includes_factor: bool = False

    def usable(self, *, with_yarn: bool) -> int:
        """Later engines take `stated` to include YaRN's factor."""
        return self.stated if self.includes_factor or (self.is_yarn and not with_yarn) else self.scaled


def read_positions(fields: Fields) -> Positions:
    # Some configs have a tokenizer's placeholder for "no limit" here.
    limit = fields.get("model_max_length")
    stated = limit if isinstance(limit, int) and 0 < limit < 2**40 else fields.number("max_position_embeddings", 0)
    rope = Fields(fields.get("rope_scaling") or fields.get("rope_parameters"))
    kind, factor = str(rope.get("rope_type") or rope.get("type")), rope.get("factor")
    if kind == "longrope":
        return Positions(stated, stated, short=fields.number("original_max_position_embeddings", 0))
    is_factor = isinstance(factor, (int, float)) and 1 < factor < 2**20
    if not is_factor or kind in _UNSCALED:
        return Positions(stated, stated)
    is_yarn = "yarn" in kind
    unscaled = rope.number("original_max_position_embeddings", stated) if is_yarn else stated
    return Positions(stated, int(factor * unscaled), is_yarn, includes_factor=bool(fields.get("positions_are_scaled")))
