"""A model's config and the size of its weights, from the Hugging Face Hub."""

from pathlib import Path

from ansible_collections.rackrail.vllm.plugins.module_utils.models.hub_download import QUANTIZATION_FILE
from ansible_collections.rackrail.vllm.plugins.module_utils.models.integrity import weight_files
from ansible_collections.rackrail.vllm.plugins.plugin_utils.sizing.configs import ModelConfig, parse_config
from rackrail.errors import InputError


def config_from_hub(model: str) -> ModelConfig:
    """The library takes its token, endpoint and proxy from the environment."""
    import huggingface_hub  # noqa: PLC0415 - It is slow to import, and no other verb needs it.

    def fetch(name: str) -> bytes:
        return Path(huggingface_hub.hf_hub_download(model, name)).read_bytes()

    try:
        entries = huggingface_hub.HfApi().list_repo_tree(model)
        sizes = {entry.path: entry.size for entry in entries if hasattr(entry, "size")}
        config, beside = fetch("config.json"), fetch(QUANTIZATION_FILE) if QUANTIZATION_FILE in sizes else None
    # Its errors come from whichever HTTP library it uses.
    except Exception as error:
        status = getattr(getattr(error, "response", None), "status_code", None)
        cause = f"the hub answers {status}" if status else f"the hub cannot be asked ({type(error).__name__})"
        raise InputError(
            f"There is no file or folder {model}, and {cause}.\n"
            "  Check the id, set HF_TOKEN if the model is gated, or give the path of its config.json."
        ) from error
    return parse_config(model, config, beside, sum(sizes[name] for name in weight_files(sizes)) or None)
