"""The architectures, by what they do, and those that cannot be split into pipeline stages."""

import ast
import re

from .source import Definition, Source, UnreadableError, assignments, string

PACKAGE = "vllm.model_executor.models"
REQUIRED = ("_TEXT_GENERATION_MODELS", "_MULTIMODAL_MODELS")
# Served by the Transformers backend without being asked to. Llama is here in later releases.
DELEGATED = "_TRANSFORMERS_SUPPORTED_MODELS"
POOLING = re.compile(r"Transformers\w*(Embedding|Classification|Pooling)")


def registered(source: Source) -> dict[str, tuple[str, str]]:
    """Each architecture's module and class."""
    tables = dict(assignments(source.tree(f"{PACKAGE}.registry").body))
    found = {}
    for name in (*REQUIRED, DELEGATED) if DELEGATED in tables else REQUIRED:
        table = tables.get(name)
        if not isinstance(table, ast.Dict):
            raise UnreadableError(f"the registry has no {name}")
        for key, value in zip(table.keys, table.values, strict=True):
            if not (string(key) and isinstance(value, ast.Tuple)):
                raise UnreadableError(f"unknown entry in {name}: {ast.unparse(value)}")
            module, model = map(string, value.elts)
            if not POOLING.match(model):
                found[string(key)] = (module if module.startswith("vllm.") else f"{PACKAGE}.{module}", model)
    return found


def surely_lacks_pipeline(source: Source, definition: Definition, path: tuple[Definition, ...] = ()) -> bool:
    """False when in doubt, because the planner refuses a pipeline on this answer."""
    if definition in path:
        return False
    path = (*path, definition)
    module = definition.module
    match definition.node:
        case ast.ClassDef(name=name, bases=bases, body=body):
            # vLLM also accepts a class that only has the protocol's attributes.
            if name == "SupportsPP" or "supports_pp" in dict(assignments(body)):
                return False
            return all(surely_lacks_pipeline(source, Definition(module, base), path) for base in bases)
        case ast.Subscript(value=generic):
            return surely_lacks_pipeline(source, Definition(module, generic), path)
        case ast.Name() | ast.Attribute() as node:
            name = ast.unparse(node)
            if source.is_foreign(module, name.partition(".")[0]):
                return True
            candidates = source.lookup(module, name)
            return bool(candidates) and all(surely_lacks_pipeline(source, each, path) for each in candidates)
    return False


def architectures(source: Source) -> set[str]:
    return set(registered(source))


def _names_in(source: Source, *tables: str) -> set[str]:
    found = dict(assignments(source.tree(f"{PACKAGE}.registry").body))
    keys = (key for name in tables if isinstance(table := found.get(name), ast.Dict) for key in table.keys)
    return set(map(string, keys)) - {""}


def embedders(source: Source) -> set[str]:
    return _names_in(source, "_EMBEDDING_MODELS") - architectures(source)


def rerankers(source: Source) -> set[str]:
    """Those whose names do not say so."""
    names = _names_in(source, "_CROSS_ENCODER_MODELS", "_SEQUENCE_CLASSIFICATION_MODELS", "_LATE_INTERACTION_MODELS")
    return {name for name in names - architectures(source) if not name.endswith("Classification")}


def transcribers(source: Source) -> set[str]:
    """Those that do nothing else. Before 0.10, a release says so by Whisper's name alone."""
    sign = re.compile(r"supports_transcription_only(: .*)? = True")
    return {
        name
        for name, (module, __) in registered(source).items()
        if name == "WhisperForConditionalGeneration" or sign.search(source.module_text(module))
    }


def without_pipeline(source: Source) -> set[str]:
    return {
        architecture
        for architecture, (module, model) in registered(source).items()
        if not source.is_foreign(module, model) and surely_lacks_pipeline(source, Definition(module, ast.Name(model)))
    }
