"""The translation model of nmt_task.py, in PyTorch."""

import torch
from torch import Tensor, nn

import nmt_task
from corpus import PAD
from options import NmtOptions
from task import Array, Weights
from torch_training import linear, load, train


class Lstm(nn.Module):
    """Padding is on the right, so it changes no word's output and needs no packing.

    Packed input would not reach oneDNN.
    """

    def __init__(self, kernel: Array, recurrent: Array, bias: Array, *, fused: bool) -> None:
        super().__init__()
        self.fused, sizes = fused, (len(kernel), len(recurrent))
        self.core = nn.LSTM(*sizes, batch_first=True) if fused else nn.LSTMCell(*sizes)
        suffix = "_l0" if fused else ""
        arrays = {"weight_ih": kernel.T, "weight_hh": recurrent.T, "bias_ih": bias}
        arrays["bias_hh"] = 0 * bias  # TensorFlow's LSTM has one bias
        load(self.core, **{name + suffix: array for name, array in arrays.items()})
        getattr(self.core, f"bias_hh{suffix}").requires_grad = False

    def forward(self, inputs: Tensor) -> Tensor:
        if self.fused:
            return self.core(inputs)[0]
        state, outputs = None, []
        for word in inputs.unbind(1):
            state = self.core(word, state)
            outputs.append(state[0])
        return torch.stack(outputs, 1)


class Translator(nn.Module):
    def __init__(self, options: NmtOptions, weights: Weights) -> None:
        super().__init__()
        self.options, self.layers = options, nn.ModuleDict()
        for name, arrays in weights.items():
            part = name.partition("_")[0]
            if part in ("encoder", "decoder"):
                self.layers[name] = Lstm(*arrays, fused=options.is_fused(part))
            elif name.endswith("embedding"):
                self.layers[name] = load(nn.Embedding(*arrays[0].shape), weight=arrays[0])
            else:
                self.layers[name] = linear(*arrays)

    def forward(
        self, source: Tensor, backwards: Tensor, previous: Tensor, target: Tensor
    ) -> Tensor:
        layers = self.layers

        def flip(words: Tensor) -> Tensor:
            return words.gather(1, backwards[:, :, None].expand_as(words))

        encoded = layers["source_embedding"](source)
        for layer in range(self.options.layers):
            outputs = [layers[f"encoder_{layer}_forward"](encoded)]
            if self.options.direction == "bi":
                outputs.append(flip(layers[f"encoder_{layer}_backward"](flip(encoded))))
            encoded = torch.cat(outputs, dim=-1)
        memory = layers["to_memory"](encoded)
        decoded = layers["target_embedding"](previous)
        for layer in range(self.options.layers):
            decoded = layers[f"decoder_{layer}"](decoded)
        scores = (decoded @ memory.transpose(1, 2)).masked_fill(source[:, None] == PAD, -torch.inf)
        context = scores.softmax(dim=-1) @ memory
        combined = layers["combine"](torch.cat([context, decoded], dim=-1)).tanh()
        logits = layers["to_vocabulary"](combined).to(torch.get_default_dtype())
        return nn.functional.cross_entropy(
            logits.flatten(0, 1), target.flatten(), ignore_index=PAD, reduction="sum"
        )


def main() -> None:
    options = NmtOptions.from_command_line()
    task = nmt_task.make_task(options)
    train(options, task, lambda: Translator(options, task.weights))


if __name__ == "__main__":
    main()
