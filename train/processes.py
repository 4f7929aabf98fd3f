"""The devices that a run trains on: one, or all that torchrun started a process for."""

import os

import torch
from lightning_fabric import Fabric


def launch() -> Fabric:
    """With bfloat16 mixed in where the hardware has it."""
    if torch.cuda.is_available():
        accelerator, halved = "cuda", torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        accelerator, halved = "cpu", torch.cpu._is_avx512_bf16_supported()
    here, everywhere = (int(os.environ.get(name, 1)) for name in ("LOCAL_WORLD_SIZE", "WORLD_SIZE"))
    fabric = Fabric(
        accelerator=accelerator,
        strategy="ddp" if everywhere > 1 else "auto",
        devices=here,
        num_nodes=everywhere // here,
        precision="bf16-mixed" if halved else "32-true",
    )
    fabric.launch()
    return fabric
