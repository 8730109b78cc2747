"""The fields of a model's config, under their usual names and checked as they are read."""

from collections.abc import Mapping
from typing import Any

from ..base.tables import table
from .configs import UnknownShape

_NESTED = ("text_config", "llm_config", "language_config", "transformer_layer_config")


class Fields:
    def __init__(self, fields: Any) -> None:
        self._fields: Mapping[str, Any] = fields if isinstance(fields, Mapping) else {}

    def get(self, name: str, default: Any = None) -> Any:
        names = (name, *table("model_types")["aliases"].get(name, ()))
        return next((self._fields[key] for key in names if self._fields.get(key) is not None), default)

    def number(self, name: str, default: int | None = None) -> int:
        return whole_number(name, self.get(name), default)

    def listed(self, name: str) -> list[Any]:
        value = self.get(name) or []
        if not isinstance(value, (list, str)):
            raise UnknownShape(f"its config's {name} is not a list")
        return list(value)

    def by_layer(self, name: str, count: int) -> list[Any]:
        """Empty if the config has no such list. Entries after the last layer are for draft layers."""
        values = self.listed(name)
        if 0 < len(values) < count:
            raise UnknownShape(f"its config's {name} is shorter than its {count} layers")
        return values[:count]


def whole_number(name: str, value: Any, default: int | None = None) -> int:
    """Where there is a default, configs write 0 as well as null for "not set"."""
    if value is None and default is None:
        raise UnknownShape(f"its config has no {name}")
    if value is None or (value == 0 and default is not None):
        return default or 0
    if isinstance(value, bool) or not isinstance(value, int) or not 0 < value < 2**40:
        raise UnknownShape(f"its config's {name} is not one positive whole number")
    return int(value)


def language_fields(config: Mapping[str, Any]) -> Fields:
    """Those of the language model, which a multimodal config nests, over the defaults of its type."""
    if isinstance(thinker := config.get("thinker_config"), Mapping):
        config = {**config, **thinker}
    nested: Mapping[str, Any] = next((config[key] for key in _NESTED if isinstance(config.get(key), Mapping)), {})
    merged = {**config, **{key: value for key, value in nested.items() if value is not None}}
    defaults = table("model_types")["defaults"].get(str(merged.get("model_type")), {})
    # transformers leaves out what equals the default: true at the top, and the class's own in a nested config.
    return Fields({"tie_word_embeddings": not nested, **defaults, **merged})
