"""What an answer is made of."""

from dataclasses import dataclass
from typing import Literal

from scalestudy.model.outline import Outline
from scalestudy.model.rows import Series
from scalestudy.render import labels

StudyStatus = Literal["ok", "attention", "incomplete", "failed"]
MOST_SERIES = 6  # that get sentences of their own


@dataclass(frozen=True)
class Answer:
    status: StudyStatus
    reason: str  # for the status
    parts: dict[str, list[str]]  # sentences by heading, in order; none is empty

    @property
    def sentences(self) -> list[str]:
        return [sentence for sentences in self.parts.values() for sentence in sentences]

    @property
    def lines(self) -> list[str]:
        """For the terminal."""
        width = max(map(len, self.parts)) + 2
        return [
            f"{'' if number else heading:{width}}{sentence}"
            for heading, sentences in self.parts.items()
            for number, sentence in enumerate(sentences)
        ]


def sentence(text: str) -> str:
    """A parameter's name keeps its case, even at the start."""
    opens_with_a_name = text.partition(" ")[2].startswith("= ")
    return f"{text if opens_with_a_name else labels.capitalised(text)}."


def about(study: Outline, key: Series, text: str) -> str:
    """A sentence that names its series."""
    name = labels.series_name(study, key)
    return f"For {name}, {text}." if name else sentence(text)
