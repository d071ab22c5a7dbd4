"""A new study folder."""

import shutil
from pathlib import Path

import scalestudy
from scalestudy.model.errors import InputError

_IGNORED_BY_GIT = "/.envs/\n/.snakemake/\n/results/\n"


def _template() -> Path:
    """A wheel carries a copy of the clone's own study folder; an editable install has the clone."""
    package = Path(scalestudy.__file__).parent
    return package / "template" if (package / "template").is_dir() else package.parent.parent


def write_study_folder(folder: Path) -> None:
    template = _template()
    found = [
        template / "Snakefile",
        *(template / "config").rglob("*"),
        *(template / "envs").iterdir(),
    ]
    names = [
        path.relative_to(template) for path in found if path.is_file() and path.name != "dev.txt"
    ]
    targets = [folder / name for name in (*names, Path("slurm"))]
    if taken := [str(path) for path in targets if path.exists() or path.is_symlink()]:
        raise InputError(f"{taken[0]} exists, so nothing was written; choose another folder")
    try:
        for name in names:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(template / name, folder / name)
        (folder / "slurm").symlink_to("config/slurm")  # where `--profile slurm` looks
        with (folder / ".gitignore").open("a") as ignored:
            ignored.write(f"\n{_IGNORED_BY_GIT}")
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}") from None
