"""What our jobs say. They write to their logs alone, and we pass that on."""

from pathlib import Path


class JobLog:
    def __init__(self, path: Path) -> None:
        self.path, self._position = path, 0
        path.unlink(missing_ok=True)  # an earlier job's, which Snakemake is about to delete

    def news(self, *, has_ended: bool = False) -> list[str]:
        """The whole lines that have been added."""
        try:
            with self.path.open("rb") as file:
                file.seek(self._position)
                added = file.read()
        except FileNotFoundError:
            return []
        added = added if has_ended else added[: added.rfind(b"\n") + 1]
        self._position += len(added)
        return added.decode(errors="replace").splitlines()
