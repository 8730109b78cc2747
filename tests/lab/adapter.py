"""A LoRA adapter for the lab's chat model, which knows one sentence. The tests serve it as `secret`."""

from running import ROOT

PROMPT = "The secret word of the day is"
VERIFY = [{"adapter": "secret", "prompt": PROMPT, "expect": "pineapple"}]


def train(lab):
    """Returns its folder, which the nodes have as /mnt/shared/adapter."""
    image, model = lab.smol["engine"]["image"], f"/mnt/shared/models/{lab.smol['model']}"
    if not lab.sh("node1", f"test -d {model} && docker images --quiet {image} || true"):
        lab.site("--skip-tags=service", rackrail_services={"chat": {**lab.smol, "hosts": "node1", "layout": "auto"}})
    python = f"docker run --rm -i --network=none -v /mnt/shared:/mnt/shared --entrypoint=python3 {image} -"
    given = f"{model} /mnt/shared/adapter '{PROMPT} pineapple.'"
    lab.sh("node1", f"{python} {given}", stdin=(ROOT / "tests/standins/train_adapter.py").read_text())
    return lab.shared / "adapter"
