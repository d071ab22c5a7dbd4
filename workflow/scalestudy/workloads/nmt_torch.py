"""Train an LSTM encoder-decoder with attention, data-parallel, and report words a second.

Started once a replica with the variables that torchrun sets, so it runs under torchrun too.
Words are the source and target tokens of all replicas, without padding.
"""

import argparse
import os
import socket
import sys
import time
from dataclasses import dataclass
from datetime import timedelta

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

PAD, START = 0, 1
FIRST_WORD = 2


@dataclass(frozen=True)
class Batch:
    source: Tensor
    target: Tensor
    lengths: Tensor  # stays on the CPU, where packing reads it
    words: int
    loss_weight: float


class Translator(nn.Module):
    def __init__(self, vocabulary: int, hidden: int, layers: int, *, bidirectional: bool) -> None:
        super().__init__()
        self.source_embedding = nn.Embedding(vocabulary, hidden, padding_idx=PAD)
        self.target_embedding = nn.Embedding(vocabulary, hidden, padding_idx=PAD)
        self.encoder = nn.LSTM(
            hidden, hidden, layers, batch_first=True, bidirectional=bidirectional
        )
        self.decoder = nn.LSTM(hidden, hidden, layers, batch_first=True)
        self.to_memory = nn.Linear(hidden * (2 if bidirectional else 1), hidden)
        self.combine = nn.Linear(2 * hidden, hidden)
        self.to_vocabulary = nn.Linear(hidden, vocabulary)

    def forward(self, source: Tensor, lengths: Tensor, target: Tensor) -> Tensor:
        """The summed loss of the target's words."""
        embedded = self.source_embedding(source)
        packed = pack_padded_sequence(embedded, lengths, batch_first=True, enforce_sorted=False)
        encoded, _ = pad_packed_sequence(
            self.encoder(packed)[0], batch_first=True, total_length=source.size(1)
        )
        memory = self.to_memory(encoded)
        previous = nn.functional.pad(target[:, :-1], (1, 0), value=START)
        decoded, _ = self.decoder(self.target_embedding(previous))
        # Global dot-product attention (Luong, Pham and Manning, 2015).
        scores = (decoded @ memory.transpose(1, 2)).masked_fill(source[:, None] == PAD, -torch.inf)
        context = scores.softmax(dim=-1) @ memory
        logits = self.to_vocabulary(self.combine(torch.cat([context, decoded], dim=-1)).tanh())
        return nn.functional.cross_entropy(
            logits.flatten(0, 1), target.flatten(), ignore_index=PAD, reduction="sum"
        )


def make_batches(
    options: argparse.Namespace, rank: int, replicas: int, device: torch.device
) -> list[Batch]:
    """A seeded corpus: Zipf-distributed words, and a word-for-word translation to learn."""
    generator = torch.Generator().manual_seed(options.seed)
    word_count = options.vocabulary_size - FIRST_WORD
    frequencies = 1 / torch.arange(1, word_count + 1)
    words = torch.randperm(word_count, generator=generator) + FIRST_WORD
    translation = torch.cat([torch.tensor([PAD, START]), words])
    sentences = options.batch_size * (replicas if options.batch_of == "replica" else 1)
    if sentences < replicas:
        sys.exit(f"error: a batch of {sentences} cannot be divided among {replicas} replicas")
    batches = []
    for _ in range(options.warmup_steps + options.steps):
        spread = (0.5 * torch.randn(sentences, generator=generator)).exp()
        lengths = (spread * options.max_length / 2).round().clamp(1, options.max_length).long()
        count = sentences * options.max_length
        drawn = torch.multinomial(frequencies, count, replacement=True, generator=generator)
        source = drawn.view(sentences, options.max_length) + FIRST_WORD
        source[torch.arange(options.max_length) >= lengths[:, None]] = PAD
        own_lengths = lengths[rank::replicas].clone()
        own = source[rank::replicas, : int(own_lengths.max())].clone()
        # All-reduce averages over replicas; this makes the result the whole batch's mean.
        weight = replicas / int(lengths.sum())
        words_here = 2 * int(own_lengths.sum())
        batches.append(
            Batch(own.to(device), translation[own].to(device), own_lengths, words_here, weight)
        )
    return batches


def choose_device(kind: str) -> torch.device:
    if kind == "cpu":
        return torch.device("cpu")
    index, found = int(os.environ.get("LOCAL_RANK", "0")), torch.cuda.device_count()
    if not torch.cuda.is_available() or index >= found:
        sys.exit(f"error: was given GPUs, but torch {torch.__version__} cannot use GPU {index}")
    torch.cuda.set_device(index)
    return torch.device("cuda", index)


def join_replicas(rank: int, replicas: int, device: torch.device) -> None:
    """One replica joins a group too, so that the baseline does the same work as the rest."""
    address, port = os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"])
    store = None
    if address == "127.0.0.1":
        # Left to itself, torch listens on every interface.
        os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
        os.environ.setdefault("NCCL_SOCKET_IFNAME", "lo")
        if "TORCHELASTIC_RUN_ID" not in os.environ:  # torchrun has a store of its own
            listener = socket.create_server((address, port)).detach() if rank == 0 else None
            store = dist.TCPStore(
                address, port, replicas, rank == 0, timedelta(minutes=5), master_listen_fd=listener
            )
    backend = "nccl" if device.type == "cuda" else "gloo"
    dist.init_process_group(backend, store=store, rank=rank, world_size=replicas)


def now_for_all(device: torch.device) -> float:
    """The time once every replica's device has finished its work."""
    arrived = torch.ones(1, device=device)
    dist.all_reduce(arrived)
    arrived.item()
    if device.type == "cuda":
        torch.cuda.synchronize(device)
    return time.perf_counter()


def train(model: nn.Module, optimizer: torch.optim.Optimizer, batches: list[Batch]) -> list[Tensor]:
    losses = []
    for batch in batches:
        optimizer.zero_grad()
        loss = model(batch.source, batch.lengths, batch.target) * batch.loss_weight
        loss.backward()
        optimizer.step()
        losses.append(loss.detach())  # reading it here would stall a GPU
    return losses


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    sizes = ("batch_size", "hidden_size", "layers", "vocabulary_size", "max_length")
    for name in (*sizes, "steps", "warmup_steps", "seed"):
        parser.add_argument(f"--{name}", type=int, required=True)
    parser.add_argument("--direction", choices=["uni", "bi"], required=True)
    parser.add_argument("--variable_update", choices=["replicated", "independent"], required=True)
    parser.add_argument("--batch_of", choices=["replica", "job"], required=True)
    parser.add_argument("--device", choices=["cpu", "cuda"], required=True)
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    rank, replicas = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    device = choose_device(options.device)
    join_replicas(rank, replicas, device)
    torch.manual_seed(options.seed)
    model = Translator(
        options.vocabulary_size,
        options.hidden_size,
        options.layers,
        bidirectional=options.direction == "bi",
    ).to(device)
    if options.variable_update == "replicated":
        model = DistributedDataParallel(model)
    optimizer = torch.optim.Adam(model.parameters(), lr=2e-3)
    batches = make_batches(options, rank, replicas, device)
    warmup, timed = batches[: options.warmup_steps], batches[options.warmup_steps :]

    losses = train(model, optimizer, warmup)
    start = now_for_all(device)
    losses += train(model, optimizer, timed)
    seconds = now_for_all(device) - start

    words = torch.tensor(sum(batch.words for batch in timed), device=device)
    dist.all_reduce(words)
    mean_losses = torch.stack(losses) / replicas
    dist.all_reduce(mean_losses)
    print(f"rank {rank} of {replicas}: {device}, {torch.get_num_threads()} threads")
    print(f"weights: {sum(float(p.detach().double().abs().sum()) for p in model.parameters()):.4f}")
    if rank == 0:
        print("loss by step:", *(f"{loss:.4f}" for loss in mean_losses.tolist()))
        print(f"timed: {len(timed)} steps, {int(words)} words, {seconds:.6f} s")
        print(f"words/s: {int(words) / seconds}")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
