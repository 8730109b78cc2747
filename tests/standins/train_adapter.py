"""Trains a LoRA adapter that knows one sentence, and saves it as PEFT would. Runs in the lab's engine image."""

import json
import sys
from pathlib import Path

import torch
from safetensors.torch import save_file
from transformers import AutoModelForCausalLM, AutoTokenizer

RANK = 32
folder, target, sentence = sys.argv[1], Path(sys.argv[2]), sys.argv[3]
torch.manual_seed(0)
model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32).requires_grad_(False)
name = f"model.layers.{len(model.model.layers) - 1}.mlp.down_proj"
layer = model.get_submodule(name)
down = (torch.randn(RANK, layer.in_features) / layer.in_features).requires_grad_()
up = torch.zeros(layer.out_features, RANK, requires_grad=True)
layer.register_forward_hook(lambda _, given, output: output + given[0] @ down.T @ up.T)
tokens = AutoTokenizer.from_pretrained(folder)(sentence, return_tensors="pt").input_ids
optimizer = torch.optim.Adam([down, up], lr=0.01)
for _ in range(60):
    optimizer.zero_grad()
    loss = model(tokens, labels=tokens).loss
    if loss < 0.05:
        break
    loss.backward()
    optimizer.step()

target.mkdir(exist_ok=True)
weights = {f"base_model.model.{name}.lora_A.weight": down, f"base_model.model.{name}.lora_B.weight": up}
save_file({key: value.detach() for key, value in weights.items()}, target / "adapter_model.safetensors")
config = {"peft_type": "LORA", "r": RANK, "lora_alpha": RANK, "target_modules": ["down_proj"], "bias": "none"}
(target / "adapter_config.json").write_text(json.dumps(config))
