"""Start verl 0.6's PPO or GRPO on the cluster. Further arguments are verl's own, such as trainer.total_epochs=1."""

import argparse
import os
import sys
from pathlib import Path

# From AMD's runs on eight MI300X: the rollout's tensor size, its batch for each GPU, and its share of the memory.
MEASURED = {
    ("ppo", "deepseek-ai/deepseek-llm-7b-chat"): (4, 32, 0.4),
    ("ppo", "Qwen/Qwen2-7B-Instruct"): (2, 32, 0.4),
    ("grpo", "deepseek-ai/deepseek-llm-7b-chat"): (2, 110, 0.4),
    ("grpo", "Qwen/Qwen2-7B-Instruct"): (2, 40, 0.6),
}


def overrides(algorithm: str, model: str, data: str, nodes: int, gpus_per_node: int) -> list[str]:
    tensor, batch, memory = MEASURED[algorithm, model]
    folder = Path(os.environ["RACKRAIL_MODELS"], model)
    actor = {
        "model.path": folder,
        "model.enable_gradient_checkpointing": True,
        "actor.optim.lr": 1e-6,
        "actor.ppo_mini_batch_size": 256,
        "actor.ppo_micro_batch_size_per_gpu": 16,
        "rollout.name": "vllm",
        "rollout.tensor_model_parallel_size": tensor,
        "rollout.log_prob_micro_batch_size_per_gpu": batch,
        "rollout.gpu_memory_utilization": memory,
        "ref.log_prob_micro_batch_size_per_gpu": batch,
    }
    settings: dict[str, object] = {
        "data.train_files": f"{data}/train.parquet",
        "data.val_files": f"{data}/test.parquet",
        "data.train_batch_size": 1024,
        "trainer.nnodes": nodes,
        "trainer.n_gpus_per_node": gpus_per_node,
        "trainer.logger": "[console]",
        "trainer.default_local_dir": f"{os.environ['RACKRAIL_WORK']}/verl-{algorithm}",
    }
    if algorithm == "ppo":
        settings |= {"algorithm.adv_estimator": "gae", "critic.model.path": folder, "critic.optim.lr": 1e-5}
        settings |= {"critic.ppo_micro_batch_size_per_gpu": 32}
    else:
        # No critic: each answer is judged against the others to the same prompt.
        settings |= {"algorithm.adv_estimator": "grpo"}
        actor |= {"rollout.n": 5, "actor.use_kl_loss": True}
    settings |= {f"actor_rollout_ref.{name}": value for name, value in actor.items()}
    return [f"{name}={value}" for name, value in settings.items()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("algorithm", choices=("ppo", "grpo"))
    parser.add_argument("--model", choices=sorted({model for __, model in MEASURED}), default="Qwen/Qwen2-7B-Instruct")
    parser.add_argument("--data", required=True, help="a folder on the nodes with train.parquet and test.parquet")
    parser.add_argument("--nodes", type=int, default=1)
    parser.add_argument("--gpus-per-node", type=int, default=8)
    options, more = parser.parse_known_args()
    os.execv(sys.executable, [sys.executable, "-m", "verl.trainer.main_ppo", *overrides(**vars(options)), *more])


if __name__ == "__main__":
    main()
