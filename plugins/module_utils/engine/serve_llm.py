"""Runs a `vllm serve` command line under Ray Serve LLM. The launcher starts it under the engine's Python."""

# A program, not a module: it prints and exits.
# pylint: disable=ansible-bad-function

from __future__ import annotations

import sys
import time
from collections.abc import Sequence

from .introspect import given_options


def serve_llm(arguments: Sequence[str]) -> None:
    """`arguments` are those after `vllm serve`, the model first."""
    import ray  # noqa: PLC0415 - The controller imports this file to ship it, and has no Ray.
    from ray import serve  # noqa: PLC0415
    from ray.serve.llm import LLMConfig, build_openai_app  # noqa: PLC0415

    options = given_options(arguments)
    (name,) = options.pop("served_model_name")
    address = {key: options.pop(key) for key in ("host", "port")}
    config = LLMConfig(model_loading_config={"model_id": name, "model_source": arguments[0]}, engine_kwargs=options)
    ray.init()
    serve.start(proxy_location="HeadOnly", http_options=address)
    serve.run(build_openai_app({"llm_configs": [config]}), name="llm")
    # Serve would start a dead engine again by itself, on ranks that may be broken. The supervisors do it better.
    while (status := serve.status().applications["llm"]).status in ("RUNNING", "DEPLOYING"):
        time.sleep(2)
    sys.exit(f"rackrail: error: Ray Serve calls the engine {status.status.lower()}: {status.message}")
