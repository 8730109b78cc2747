"""A CI step on ansible-runner alone: deploy_with_runner.py INVENTORY. It needs the collection, not the package."""

import sys
import tempfile
from pathlib import Path
from typing import Any

import ansible_runner


def show(event: dict[str, Any]) -> bool:
    data = event.get("event_data", {})
    if event["event"] in ("runner_on_failed", "runner_on_unreachable") and not data.get("ignore_errors"):
        print(f"{data['host']}: {data['task']}: {data['res'].get('msg')}", file=sys.stderr)
    return True


with tempfile.TemporaryDirectory() as private:
    result = ansible_runner.run(
        private_data_dir=private,
        playbook="rackrail.vllm.site",
        inventory=str(Path(sys.argv[1]).resolve()),
        envvars={
            # ansible-runner would turn this off.
            "ANSIBLE_HOST_KEY_CHECKING": "true",
            "ANSIBLE_INVENTORY_IGNORE_REGEX": r"^credentials$,\.(?i:csv|tsv|jsonl|ndjson|jinja|j2|ogg|mp3|flac|wav)$",
            "ANSIBLE_PIPELINING": "true",
        },
        event_handler=show,
        quiet=True,
    )
    changed = (result.stats or {}).get("changed", {})
print(f"{result.status}: {sum(changed.values())} changes")
sys.exit(result.rc)
