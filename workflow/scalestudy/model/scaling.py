"""The kinds of scaling."""

from typing import Literal

Scaling = Literal["weak", "strong", "size", "compare"]
