"""Sentence pairs as word numbers, padded on the right: made up, or from the user's text."""

import itertools
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from options import NmtOptions
from task import Array

PAD, START, UNKNOWN = 0, 1, 2
_FIRST_WORD = 3


def synthetic(options: NmtOptions, count: int) -> tuple[Array, Array]:
    """Zipf-distributed words, log-normal lengths, and a word-for-word translation to learn."""
    # A stream each, so that a longer corpus starts with the shorter one.
    for_lengths, for_words, for_mapping = np.random.default_rng([options.seed, 1]).spawn(3)
    words = np.arange(_FIRST_WORD, options.vocabulary_size, dtype=np.int32)
    frequencies = 1 / np.arange(1, len(words) + 1)
    source = for_words.choice(words, (count, options.max_length), p=frequencies / frequencies.sum())
    lengths = for_lengths.lognormal(np.log(options.max_length / 2), 0.5, count).round().clip(min=1)
    source[np.arange(options.max_length) >= lengths[:, None]] = PAD
    translation = np.concatenate([[PAD, START, UNKNOWN], for_mapping.permutation(words)])
    return source, translation.astype(np.int32)[source]


def from_text(options: NmtOptions, count: int) -> tuple[Array, Array]:
    """A seeded sample of the whole text, which is read twice and never held."""
    usable = np.fromiter(
        (all(0 < len(line.split()) <= options.max_length for line in p) for p in _pairs(options)),
        dtype=bool,
    )
    if not usable.any():
        sys.exit(
            f"error: {options.source_text} and {options.target_text} have no pair of lines with "
            f"1 to max_length ({options.max_length}) words each"
        )
    order = np.random.default_rng([options.seed, 1]).permutation(np.flatnonzero(usable))
    # Each point of a study gets the same vocabulary, from more pairs than most of them train on.
    for_vocabulary, chosen = order[:100_000].tolist(), np.resize(order, count).tolist()
    wanted = {*for_vocabulary, *chosen}
    kept = {number: pair for number, pair in enumerate(_pairs(options)) if number in wanted}

    def side(index: int) -> Array:
        counts = Counter(word for number in for_vocabulary for word in kept[number][index].split())
        commonest = counts.most_common(options.vocabulary_size - _FIRST_WORD)
        numbers = {word: number for number, (word, _) in enumerate(commonest, _FIRST_WORD)}
        sentences = np.full((count, options.max_length), PAD, np.int32)
        for row, number in zip(sentences, chosen, strict=True):
            words = [numbers.get(word, UNKNOWN) for word in kept[number][index].split()]
            row[: len(words)] = words
        return sentences

    return side(0), side(1)


def _pairs(options: NmtOptions) -> Iterator[tuple[str, str]]:
    paths = options.source_text, options.target_text
    for number, pair in enumerate(itertools.zip_longest(*map(_lines, paths)), start=1):
        source, target = pair
        if source is not None and target is not None:
            yield source, target
        elif (source or target or "").strip():
            sys.exit(
                f"error: {paths[0]} and {paths[1]} are not parallel: "
                f"{paths[target is None]} ends before line {number}"
            )


def _lines(path: str) -> Iterator[str]:
    try:
        # A carriage return inside a sentence must not shift all the pairs after it.
        with Path(path).expanduser().open(encoding="utf-8-sig", newline="\n") as lines:
            yield from lines
    except OSError as error:
        sys.exit(f"error: {path}: {error.strerror}; paths start at the study folder")
    except UnicodeDecodeError:
        sys.exit(f"error: {path} is not UTF-8 text; unpack or convert it")
