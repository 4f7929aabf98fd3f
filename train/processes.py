"""The devices that a run trains on: one, or all that torchrun started a process for."""

import os

import torch
from lightning_fabric import Fabric


def launch() -> Fabric:
    here, everywhere = (int(os.environ.get(name, 1)) for name in ("LOCAL_WORLD_SIZE", "WORLD_SIZE"))
    fabric = Fabric(
        accelerator="cuda" if torch.cuda.is_available() else "cpu",
        strategy="ddp" if everywhere > 1 else "auto",
        devices=here,
        num_nodes=everywhere // here,
    )
    fabric.launch()
    torch.backends.cudnn.benchmark = True  # every step has the same shapes
    return fabric


def mixed_precision(device: torch.device) -> torch.autocast:
    """bfloat16 where the hardware has it. Fabric's own setting would also round the pairs to it."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return torch.autocast(device.type, torch.bfloat16, enabled=native)
