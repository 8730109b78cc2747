"""Reading one entry of `rackrail_services`: its recipe's defaults, and the keys that must go together."""

import dataclasses
import re
from typing import Any

from ...module_utils.base.names import POOLS, SERVICE_NAME, service_of
from ...module_utils.models.intake import S3
from ..base.argv import long_name
from ..base.parsers import read_settings
from ..base.problems import Problems, refusal
from ..engines.vllm.capabilities import lifetimes
from ..engines.vllm.flags import SHORT_NAMES, VLLM_OWNED
from .recipes import over_recipe
from .service import Service


def check_name(name: str) -> None:
    if not SERVICE_NAME.fullmatch(name):
        fix = "Use letters, digits, '.', '_' and '-'. Clients can have any name through `served_name`."
        raise refusal("this cannot be a service's name", fix)
    if service_of(name) != name:
        raise refusal(
            "such a name is reserved for a service's replicas and pools", "End it in another way, such as -r2."
        )


def read_service(given: dict[str, Any]) -> Service:
    merged = over_recipe(given) if given.get("recipe") else given
    problems = Problems()
    for key, example in (("model", "a Hub id or an absolute path"), ("engine", "{image: NAME} or {venv: /PATH}")):
        if merged.get(key) is None:
            problems.add("this is required", f"Give {example}.", key)
    keys = {field.name for field in dataclasses.fields(Service)}
    misplaced = [key for key in merged if key not in keys and long_name(key, SHORT_NAMES) in lifetimes("flags")]
    for key in misplaced:
        fix = VLLM_OWNED.get(long_name(key, SHORT_NAMES), "Put it under `args`.")
        problems.add("this is a flag of vLLM, not a key of a service", fix, key)
    with problems.collect():
        service = read_settings(Service, {key: value for key, value in merged.items() if key not in misplaced})
        if service.revision and service.model.startswith(("/", S3)):
            raise refusal("a folder has no revisions", "Leave it out, or give a Hub id as the model.", "revision")
        _check_pools(service)
        for pool in service.pools("").values():
            _check_companions(pool)
    problems.raise_any()
    return service


def _check_companions(service: Service) -> None:
    for flag in ("tokenizer", "hf-config-path"):
        if not service.has_own_hub_access and re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", str(service.args.get(flag))):
            fix = (
                "Give a path that starts with / or ./, or let the engine ask the hub with env: {HF_HUB_OFFLINE: null}."
            )
            raise refusal("the engine runs offline, and only models and adapters are downloaded", fix, f"args.{flag}")
    if service.executor == "ray_serve" and (service.adapters or service.served_name[1:]):
        raise refusal(
            "Ray Serve LLM serves one name, and no adapters from flags", "Use `ray`, or leave it out.", "executor"
        )
    # This reads each one's id and revision.
    service.model_sources()


def _check_pools(service: Service) -> None:
    missing = [role for role in POOLS if getattr(service, role) is None]
    if len(missing) == 1:
        raise refusal("the pools come as a pair", f"Add `{missing[0]}: {{}}`.", missing[0])
    if missing and service.connector:
        raise refusal("this has no effect without pools", "Add `prefill` and `decode`, or leave it out.", "connector")
    if not service.is_parked and any(pool.is_parked for pool in service.pools("").values()):
        raise refusal("one pool cannot serve without the other", "To park both, set it on the service.", "replicas")
    executors = {pool.executor for pool in service.pools("").values()}
    if "ray_serve" in executors and not missing:
        raise refusal("prefill and decode do not run under Ray Serve", "Use `ray`, or leave it out.", "executor")
    if not missing and service.balance == "least_busy":
        raise refusal("prefill and decode need the router", "Use power_of_two.", "balance")
