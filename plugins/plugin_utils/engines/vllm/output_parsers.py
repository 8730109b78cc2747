"""Tool and reasoning parsers. vLLM finds a wrong one only as it starts, when the old release has been stopped."""

from typing import Literal

from ...base import parsers
from ...base.argv import Flags
from ...base.problems import did_you_mean
from ...base.vaulted import Vaulted
from .capabilities import lifetimes
from .validation import Validation

_AUTOMATIC = "enable-auto-tool-choice"


def check_parsers(args: Flags, validation: Validation) -> None:
    if args.get(_AUTOMATIC) is True and not args.get("tool-call-parser"):
        fix = "Add the `tool-call-parser` that the model's card names, or leave this out."
        validation.problems.add("automatic tool choice needs a parser", fix, f"args.{_AUTOMATIC}")
    if not args.get("tool-parser-plugin"):
        _check(args, "tool-call-parser", "tool_parsers", validation)
    if not args.get("reasoning-parser-plugin"):
        _check(args, "reasoning-parser", "reasoning_parsers", validation)


def _check(
    args: Flags, flag: str, section: Literal["tool_parsers", "reasoning_parsers"], validation: Validation
) -> None:
    name, engine = args.get(flag), validation.engine
    reported = engine.report.get(section) if engine.report else None
    known = reported or engine.listed(section)
    # The engine's own list of choices, where it has one, has been checked already.
    if not name or isinstance(name, Vaulted) or str(name) in known or engine.choices(flag):
        return
    lifetime = lifetimes(section).get(str(name))
    if lifetime and parsers.version_numbers(lifetime[0]) > engine.planned_for:
        fix = f"It was added in {lifetime[0]}. Use a newer engine."
    else:
        fix = did_you_mean(str(name), known)
    # The table does not know what a vendor's build or a plugin adds, but a near miss is a typing mistake.
    is_in_the_table = not (engine.is_guess or engine.profile or engine.report) and (lifetime or "Did you" in fix)
    validation.add(f"{engine} has no parser {name}", fix, f"args.{flag}", is_sure=bool(reported or is_in_the_table))
