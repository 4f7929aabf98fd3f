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


def has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def mixed_precision(device: torch.device) -> torch.autocast:
    """bfloat16 where the hardware has it. Fabric's own setting would also round the pairs to it."""
    return torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16(device))
