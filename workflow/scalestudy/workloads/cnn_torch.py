"""The convolutional model of cnn_task.py, in PyTorch."""

import torch
from torch import Tensor, nn

import cnn_task
from options import CnnOptions
from task import Weights
from torch_training import linear, load, train


class Classifier(nn.Module):
    def __init__(self, weights: Weights) -> None:
        super().__init__()
        *convolutions, (_, to_classes) = weights.items()
        self.stages = nn.Sequential()
        for name, (kernel, bias) in convolutions:
            layer = nn.Conv2d(*kernel.shape[2:], kernel_size=3, padding=1)
            load(layer, weight=kernel.transpose(3, 2, 0, 1), bias=bias)
            self.stages.extend([layer, nn.ReLU()])
            if name.endswith("b"):
                self.stages.append(nn.MaxPool2d(2, ceil_mode=True))
        self.stages.to(memory_format=torch.channels_last)  # the layout of Tensor Cores
        self.to_classes = linear(*to_classes)

    def forward(self, images: Tensor, labels: Tensor) -> Tensor:
        features = self.stages(images.permute(0, 3, 1, 2)).mean(dim=(2, 3))
        logits = self.to_classes(features).to(torch.get_default_dtype())
        return nn.functional.cross_entropy(logits, labels, reduction="sum")


def main() -> None:
    options = CnnOptions.from_command_line()
    task = cnn_task.make_task(options)
    train(options, task, lambda: Classifier(task.weights))


if __name__ == "__main__":
    main()
