"""`conda_python.py PREFIX CACHE`: install conda-forge's Python 3.12 where there is no conda."""

import asyncio
import os
import sys
from pathlib import Path

import rattler


async def install(prefix: Path, cache: Path) -> None:
    mirror = os.environ.get("CONDA_CHANNEL_ALIAS")  # conda's own name for this setting
    channel = f"{mirror.rstrip('/')}/conda-forge" if mirror else "conda-forge"
    records = await rattler.solve(
        [channel],
        ["python 3.12.*"],
        gateway=rattler.Gateway(cache_dir=cache / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=cache / "packages", show_progress=False)


if __name__ == "__main__":
    asyncio.run(install(Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve()))
    os._exit(0)  # rattler's threads can crash the interpreter while it shuts down
