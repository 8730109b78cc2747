"""The image that runs a recipe: one of vLLM's own, with a tag that does not move."""

import re
from collections.abc import Collection, Iterator

from ..base.parsers import version_numbers
from ..base.problems import refusal
from ..base.tables import table
from ..engines.vllm.capabilities import capabilities_of
from .checkout import Block
from .selection import Selection

_RELEASE_TAG = re.compile(r"v(\d+\.\d+\.\d+)(-[\w.-]+)?")
_MOVING_TAG = re.compile(r"(cu\d+-)?(latest|nightly)(-(cu\d+|x86_64|aarch64))*")


def official_engine(vendor: str, version: str | None = None) -> dict[str, str]:
    images, version = table("catalogue")["images"], version or table("catalogue")["release"]
    if vendor not in images:
        raise refusal("no image is chosen for a CPU", "Give the service's `engine`.")
    return {"image": f"{images[vendor]['repository']}:v{version}", "version": str(version)}


def examples_folder(image: str | None) -> str | None:
    """None unless the image is vLLM's own, or a mirror's copy of it."""
    for row in table("catalogue")["images"].values():
        if re.search(rf"(^|/){row['repository']}[:@]", image or ""):
            return str(row["examples"])
    return None


def oldest_version(chosen: Selection) -> str:
    """A release, `nightly`, or nothing."""
    given = [block.text("min_vllm_version") for block in (chosen.recipe.block("model"), chosen.variant)]
    return "nightly" if "nightly" in given else max(given, key=version_numbers)


def named_image(chosen: Selection) -> str | None:
    return next(filter(None, _images(chosen)), None)


def _images(chosen: Selection) -> Iterator[str]:
    """The images that the recipe names, the most specific first. One that is given for no maker is NVIDIA's."""
    hardware, overrides = chosen.hardware, chosen.variant.block("hardware_overrides")
    for preset in reversed(chosen.presets):
        yield _text_at(preset, "image", "vllm")
    for key in (*hardware.exact_keys, hardware.generation):
        yield _text_at(overrides.block(key), "docker_image")
    for block in (chosen.variant, chosen.recipe.block("model")):
        if hardware.vendor == "nvidia":
            yield _text_at(block, "docker_image", "nvidia", "cu130", "cu129")
        elif isinstance(block.fields.get("docker_image"), dict):
            yield _text_at(block.block("docker_image"), hardware.vendor)


def _text_at(block: Block, key: str, *inner_keys: str) -> str:
    if not isinstance(block.fields.get(key), dict):
        return block.text(key).removeprefix("docker pull ")
    return next(filter(None, (_text_at(block.block(key), inner, *inner_keys) for inner in inner_keys)), "")


def engine_for(chosen: Selection, flags: Collection[str]) -> dict[str, str]:
    """The release that the recipe pins; else the newest with the model and the flags; else its own build."""
    ours, named, oldest = official_engine(chosen.hardware.vendor), named_image(chosen), oldest_version(chosen)
    repository, __, tag = (named or "").partition(":")
    if named and not (repository == ours["image"].partition(":")[0] and re.fullmatch(r"\w[\w.-]*", tag)):
        what = f"the recipe runs in {named}, which is not vLLM's own image for these GPUs"
        raise refusal(what, f"If you trust it with root on the nodes, write engine: {{image: {named}}}.")
    if named and (release := _RELEASE_TAG.fullmatch(tag)) and version_numbers(release[1]) >= version_numbers(oldest):
        return {"image": named, "version": release[1]}
    releases = _releases_from(oldest, ours["version"])
    if fitting := next((release for release in releases if _has_flags(release, flags)), None):
        return official_engine(chosen.hardware.vendor, fitting)
    if named and not (_MOVING_TAG.fullmatch(tag) or _RELEASE_TAG.fullmatch(tag)):
        return {"image": named}
    if releases:
        # The plan will name the flag that it lacks.
        return ours
    is_unreleased = any(of.fields.get("nightly_required") for of in (chosen.recipe.block("model"), chosen.variant))
    if is_unreleased or not re.fullmatch(r"\d+\.\d+\.\d+", oldest):
        example = f"{ours['image'].partition(':')[0]}:nightly-COMMIT"
        what = "the recipe needs a nightly build of vLLM, and that tag names another image every day"
        raise refusal(what, f"Choose one build, or a release that has the model: engine: {{image: {example}}}.")
    return official_engine(chosen.hardware.vendor, oldest)


def _releases_from(oldest: str, newest: str) -> list[str]:
    """The newest first."""
    first = max(version_numbers(oldest), version_numbers(table("catalogue")["oldest_release"]))
    known = [] if oldest == "nightly" else reversed(table("vllm_releases")["releases"])
    return [release for release in known if first <= version_numbers(release) <= version_numbers(newest)]


def _has_flags(release: str, flags: Collection[str]) -> bool:
    known = capabilities_of(version=release).flags
    return all(flag.partition(".")[0] in known for flag in flags)
