"""A run that ends without a measurement."""

from pathlib import Path

from scalestudy.model.status import Ending

_OUT_OF_MEMORY = ("exceeded job memory limit", "exceeded memory limit", "oom-kill", "oom_kill")


class RunFailedError(Exception):
    def __init__(self, cause: str, status: Ending = "failed") -> None:
        super().__init__(cause)
        self.status = status


def last_lines(log: Path) -> list[str]:
    if not log.exists():
        return []
    with log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - 8192))
        lines = file.read().decode(errors="replace").splitlines()
    return [line.strip() for line in lines if line.strip("-=* \t")]


def with_last_words(cause: str, log: Path) -> str:
    lines = last_lines(log)
    # After a traceback, libraries print warnings about the unclean exit.
    errors = [line for line in lines[-10:] if "error" in line.lower()]
    return f"{cause}: {(errors or lines)[-1][:300]}" if lines else cause


def slurm_killed_it_for_memory(launcher_log: Path) -> bool:
    text = " ".join(last_lines(launcher_log)).lower()
    return any(phrase in text for phrase in _OUT_OF_MEMORY)
