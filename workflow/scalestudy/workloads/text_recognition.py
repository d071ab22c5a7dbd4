"""A convolutional network that reads a line of text, after Shi, Bai and Yao, TPAMI 39(11), 2017.

Its weights are random: it costs what the trained network costs, and reads nonsense.
"""

import itertools
import string

import torch
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

HEIGHT = 32
_ALPHABET = f"_{string.digits}{string.ascii_lowercase}"  # _ is CTC's blank
# Each convolution's width, in multiples of `channels`, and the pooling after it.
_LAYERS = [(1, (2, 2)), (2, (2, 2)), (4, None), (4, (2, 1)), (8, None), (8, (2, 1))]


class Recogniser:
    def __init__(self, channels: int) -> None:
        torch.manual_seed(0)
        layers, width = [], 1
        for multiple, pooling in _LAYERS:
            layers += [nn.Conv2d(width, multiple * channels, 3, padding=1), nn.ReLU(inplace=True)]
            layers += [nn.MaxPool2d(pooling)] if pooling else []
            width = multiple * channels
        layers.append(nn.Conv2d(width, len(_ALPHABET), (2, 1)))
        self._network = nn.Sequential(*layers).eval().to(memory_format=torch.channels_last)

    def read(self, pixels: bytes) -> str:
        """Of HEIGHT rows, a byte a pixel."""
        with torch.inference_mode():
            best = self._network(_image(pixels))[0, :, 0].argmax(dim=0).tolist()
        return "".join(_ALPHABET[index] for index, _ in itertools.groupby(best) if index)

    def cost(self, pixels: bytes) -> tuple[int, int]:
        """Operations, a multiply-add being two; and bytes, were nothing to stay in a cache."""
        moved = sum(weights.nbytes for weights in self._network.parameters())
        with torch.no_grad(), FlopCounterMode(display=False) as counter:
            features = _image(pixels)
            for layer in self._network:
                moved += features.nbytes
                features = layer(features)
                moved += features.nbytes
        return counter.get_total_flops(), moved


def _image(pixels: bytes) -> Tensor:
    return torch.frombuffer(bytearray(pixels), dtype=torch.uint8).reshape(1, 1, HEIGHT, -1) / 255
