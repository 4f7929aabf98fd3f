"""Distances between pictures in VGG's features, for the papers' losses and figures."""

import io
import logging
from subprocess import CalledProcessError

import torch
from huggingface_hub import hf_hub_download
from safetensors import safe_open
from torch import Tensor, nn

from rtshadow.errors import InputError
from rtshadow.files import atomic_write
from train.paths import CACHE
from train.wheels import download

log = logging.getLogger(__name__)

#: The convolutions in each of the five blocks.
_BLOCKS = {"vgg16": (2, 2, 3, 3, 3), "vgg19": (2, 2, 4, 4, 4)}
_WIDTHS = (64, 128, 256, 512, 512)
_LPIPS_WHEEL = "lpips==0.1.4", "fd537af5828b69d2e6ffc0a397bd506dbc28ca183543617690844c08e102ec5e"


def _weights(name: str) -> str:
    """torchvision's ImageNet weights, as timm publishes them."""
    try:
        return hf_hub_download(f"timm/{name}.tv_in1k", "model.safetensors")
    except Exception as error:  # the hub passes on its HTTP library's errors, which share no narrower base
        raise InputError(f"cannot download {name} from Hugging Face: {error}") from error


def best_vgg() -> str:
    """The paper's VGG-19, or VGG-16 where that cannot be downloaded."""
    try:
        _weights("vgg19")
    except InputError:
        log.warning("VGG-19 cannot be downloaded, so VGG-16 stands in for it")
        return "vgg16"
    return "vgg19"


class Vgg(nn.Module):
    """Frozen. Returns one layer of each block: the one after convolution `tap` (from 1), or the last."""

    def __init__(self, name: str, tap: int | None = None) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        self._taps, before = [], 3
        for count, width in zip(_BLOCKS[name], _WIDTHS, strict=True):
            self._taps.append(len(layers) + 2 * (tap or count) - 1)
            for _ in range(count):
                layers += [nn.Conv2d(before, width, 3, padding=1), nn.ReLU()]
                before = width
            layers.append(nn.MaxPool2d(2))
        self.features = nn.Sequential(*layers[: self._taps[-1] + 1])
        with safe_open(_weights(name), "pt") as file:
            self.load_state_dict({key: file.get_tensor(key) for key in self.state_dict()})
        self.mean = nn.Buffer(torch.tensor([0.485, 0.456, 0.406])[:, None, None])
        self.spread = nn.Buffer(torch.tensor([0.229, 0.224, 0.225])[:, None, None])
        self.requires_grad_(False).to(memory_format=torch.channels_last)

    def forward(self, image: Tensor) -> list[Tensor]:
        x, taken = ((image - self.mean) / self.spread).contiguous(memory_format=torch.channels_last), []
        for index, layer in enumerate(self.features):
            x = layer(x)
            if index in self._taps:
                taken.append(x.float())
        return taken


class Lpips(nn.Module):
    """LPIPS 0.1 on VGG-16 (Zhang et al., 2018), with the channel weights from its authors' wheel."""

    def __init__(self) -> None:
        super().__init__()
        self.vgg = Vgg("vgg16")
        saved = _lpips_weights()
        self.channels = nn.ParameterList(saved[f"lin{n}.model.1.weight"] for n in range(5))
        self.requires_grad_(False)

    def forward(self, pictures: Tensor, truth: Tensor) -> Tensor:
        """One distance for each picture. A single truth serves them all."""

        def unit(x: Tensor) -> Tensor:
            return x * (x.square().sum(1, keepdim=True) + 1e-10).rsqrt()

        layers = zip(self.vgg(pictures), self.vgg(truth), self.channels, strict=True)
        return torch.stack(
            [((unit(a) - unit(b)).square() * w).sum(1).mean((1, 2)) for a, b, w in layers]
        ).sum(0)


def _lpips_weights() -> dict[str, Tensor]:
    path = CACHE / "lpips-vgg.pt"
    if not path.exists():
        try:
            weights = download(*_LPIPS_WHEEL).read("lpips/weights/v0.1/vgg.pth")
        except CalledProcessError as error:
            raise InputError("pip could not download the lpips wheel, which holds its weights") from error
        CACHE.mkdir(exist_ok=True)
        with atomic_write(path) as draft:
            # Only a full unpickling reads this old format. That is safe, since the wheel's hash is pinned.
            torch.save(torch.load(io.BytesIO(weights), "cpu", weights_only=False), draft)
    return torch.load(path, "cpu", weights_only=True)
