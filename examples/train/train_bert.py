"""Fine-tune BERT to tell praise from blame with Ray Train, on any number of workers and generated reviews."""

import argparse
import os
import random
import socket
import tempfile
from pathlib import Path
from typing import Any

import ray.train.torch
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

THINGS = ("food", "service", "room", "coffee", "view", "staff")
VERDICTS = (("bad", "cold", "awful", "slow"), ("good", "great", "lovely", "fresh"))


def reviews(count: int, chance: random.Random) -> tuple[list[str], list[int]]:
    labels = [chance.randrange(2) for __ in range(count)]
    return [f"the {chance.choice(THINGS)} was {chance.choice(VERDICTS[label])}" for label in labels], labels


def train(settings: dict[str, Any]) -> None:
    rank, device = ray.train.get_context().get_world_rank(), ray.train.torch.get_device()
    print(f"Worker {rank} is on {socket.gethostname()}, with {device}")
    torch.manual_seed(0)
    tokenizer = AutoTokenizer.from_pretrained(settings["model"])
    bare = AutoModelForSequenceClassification.from_pretrained(settings["model"], num_labels=2).train()
    model = ray.train.torch.prepare_model(bare)
    optimizer, chance = torch.optim.AdamW(model.parameters(), lr=settings["rate"]), random.Random(rank)
    for epoch in range(1, settings["epochs"] + 1):
        total = torch.zeros((), device=device)
        for __ in range(settings["steps"]):
            texts, labels = reviews(32, chance)
            tokens = tokenizer(texts, padding=True, return_tensors="pt").to(device)
            loss = model(**tokens, labels=torch.tensor(labels, device=device)).loss
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            total += loss.detach()
        mean = total.item() / settings["steps"]
        with tempfile.TemporaryDirectory() as folder:
            if rank == 0:
                print(f"Epoch {epoch}: loss {mean:.4f}")
                bare.save_pretrained(folder)
                tokenizer.save_pretrained(folder)
            ray.train.report({"loss": mean}, ray.train.Checkpoint.from_directory(folder) if rank == 0 else None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="google-bert/bert-base-cased", help="one of the cluster's, or a path")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--cpu", action="store_true", help="use no GPUs, and spread the workers over the nodes")
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--steps", type=int, default=50)
    parser.add_argument("--rate", type=float, default=2e-5)
    options = parser.parse_args()
    strategy = "SPREAD" if options.cpu else "PACK"
    result = ray.train.torch.TorchTrainer(
        train,
        train_loop_config={**vars(options), "model": str(Path(os.environ["RACKRAIL_MODELS"], options.model))},
        scaling_config=ray.train.ScalingConfig(
            num_workers=options.workers, use_gpu=not options.cpu, placement_strategy=strategy
        ),
        run_config=ray.train.RunConfig(
            storage_path=os.environ["RACKRAIL_WORK"], checkpoint_config=ray.train.CheckpointConfig(num_to_keep=1)
        ),
    ).fit()
    print(f"The model is in {result.checkpoint.path}")


if __name__ == "__main__":
    main()
