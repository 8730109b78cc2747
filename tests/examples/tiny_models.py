"""Run on a node: a BERT and a Stable Diffusion with random weights, small enough for two cores."""

import json
import string
import sys
from pathlib import Path

import diffusers
import torch
import transformers

torch.manual_seed(0)
folder = Path(sys.argv[1])
small = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}

words = "[PAD] [UNK] [CLS] [SEP] [MASK] the was bad cold awful slow good great lovely fresh"
bert = folder / "tiny-bert"
transformers.BertModel(transformers.BertConfig(vocab_size=32, **small)).save_pretrained(bert)
(bert / "vocab.txt").write_text(words.replace(" ", "\n"))

letters = folder / "letters"
letters.mkdir(exist_ok=True)
pieces = ["<|startoftext|>", "<|endoftext|>", *(one + end for one in string.ascii_lowercase for end in ("", "</w>"))]
(letters / "vocab.json").write_text(json.dumps({piece: number for number, piece in enumerate(pieces)}))
(letters / "merges.txt").write_text("#version: 0.2\n")
blocks = {
    "block_out_channels": (32,),
    "down_block_types": ("CrossAttnDownBlock2D",),
    "up_block_types": ("CrossAttnUpBlock2D",),
}
diffusers.StableDiffusionPipeline(
    vae=diffusers.AutoencoderKL(block_out_channels=(32,)),
    text_encoder=transformers.CLIPTextModel(
        transformers.CLIPTextConfig(vocab_size=64, bos_token_id=0, eos_token_id=1, **small)
    ),
    tokenizer=transformers.CLIPTokenizer.from_pretrained(letters, model_max_length=77),
    unet=diffusers.UNet2DConditionModel(sample_size=16, layers_per_block=1, cross_attention_dim=32, **blocks),
    scheduler=diffusers.DDIMScheduler(steps_offset=1, clip_sample=False),
    safety_checker=None,
    feature_extractor=None,
    requires_safety_checker=False,
).save_pretrained(folder / "tiny-diffusion")
