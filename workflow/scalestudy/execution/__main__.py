"""`python -m scalestudy.execution RULE FILE` is the body of a rule. FILE is a frozen outline."""

import sys
from pathlib import Path

from scalestudy import store
from scalestudy.execution import derivations, steps, thrift
from scalestudy.execution.workfiles import Index
from scalestudy.model.errors import InputError
from scalestudy.model.outline import Outline


def run(rule: str, file: Path) -> None:
    # Some are imported late, since a job's start is much of its time.
    if rule == "close_runs":
        from scalestudy.execution.closing import close_runs

        close_runs(store.read(file, Outline))
    elif rule == "pack":
        from scalestudy.execution.pack import write_pack

        write_pack(store.read(file, Index))
    elif rule == derivations.REPORT:
        derivations.make_report(store.read(file, Index).studies())
    else:
        derivations.make(steps.STEPS[rule], store.read(file, Outline))


if __name__ == "__main__":
    thrift.tune_process()
    try:
        run(sys.argv[1], Path(sys.argv[2]))
    except (InputError, OSError) as error:
        sys.exit(str(error))
