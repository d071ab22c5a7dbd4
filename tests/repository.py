"""A real git repository, whose program prints a planted time."""

import os
import subprocess
from pathlib import Path

from helpers import study

TIME = {"kind": "time", "pattern": r"took (\S+)"}
# A little noise, the same on any machine, from the name of the run's folder.
PROGRAM = """\
noise=$(pwd | cksum | cut -d' ' -f1)
awk "BEGIN {{ print \\"took\\", ({serial} + 8 / $1) * (1 + $noise % 100 / 50000) }}"
# {remark}
"""


class Repository:
    def __init__(self, path, *options):
        self.path, self._day = Path(path).absolute(), 0
        self.path.mkdir(parents=True, exist_ok=True)
        self.git("init", "-q", "-b", "main", *options)

    def git(self, *arguments, day=None):
        date = f"2020-01-{day or self._day + 1:02}T12:00:00Z"
        variables = {n: text for n, text in os.environ.items() if not n.startswith("GIT_")}
        variables |= {"GIT_AUTHOR_DATE": date, "GIT_COMMITTER_DATE": date}
        settings = ["user.name=a", "user.email=a@example.org", "protocol.file.allow=always"]
        command = ["git", *(word for own in settings for word in ("-c", own)), *arguments]
        return subprocess.check_output(command, cwd=self.path, env=variables, text=True).strip()

    def commit(self, subject="A change", serial=1, files=None, day=None):
        files = {"solve.sh": PROGRAM.format(serial=serial, remark=subject)} | (files or {})
        for name, text in files.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_text(text)
        self.git("add", "--", *files)
        self.git("commit", "-q", "--allow-empty", "-m", subject, day=day)
        self._day += 1
        return self.git("rev-parse", "HEAD")

    def contents(self):
        files = (path for path in self.path.rglob("*") if path.is_file())
        return {path: (path.stat().st_mtime_ns, path.read_bytes()) for path in files}


def of_revisions(*names, replicas=(1,), **keys):
    known = {
        "repository": "../code",
        "command": "sh {checkout}/solve.sh {replicas}",
        "launch": "once",
        "oversubscribe": True,
        "workdir": "private",
        "metric": TIME,
        "parameters": {"replicas": list(replicas), "revision": list(names)},
    }
    return study(**known | keys)
