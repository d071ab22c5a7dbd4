"""A point of a serving study: its load, and the built-in server."""

import shlex
from typing import Any
from urllib.parse import quote

from scalestudy.config.catalog import ServeParameters
from scalestudy.config.models import Study
from scalestudy.model.errors import InputError
from scalestudy.model.placeholders import fill
from scalestudy.model.shape import Launch, Shape
from scalestudy.model.values import Parameters, as_text
from scalestudy.plan.built_in import BuiltIn
from scalestudy.plan.training import Training
from scalestudy.store.records import PORT_MARK, Load

_MOST = {"concurrency": 10_000, "rate": 100_000}
_IMAGE_HEIGHT = 32


class Server(BuiltIn[ServeParameters]):
    @property
    def launch(self) -> Launch:
        return "once"

    @property
    def env(self) -> dict[str, str]:
        if self._options.thread_binding == "close":
            return {"OMP_PROC_BIND": "close", "OMP_PLACES": "threads"}
        return {"OMP_PROC_BIND": "false"}

    def obstacle(self, shape: Shape) -> str | None:
        return "serve-torch runs on CPUs" if shape.gpus else None

    def command(self, python: str, shape: Shape, profile_dir: str | None) -> str:
        options = {"port": PORT_MARK, "replicas": shape.replicas, "threads": shape.threads}
        arguments = [
            f"--{n}={value}" for n, value in (options | self._options.model_dump()).items()
        ]
        return shlex.join([python, str(self.workload.script), *arguments])

    @property
    def request(self) -> dict[str, Any]:
        """An image whose every pixel is a printable byte, so that a spec can hold it."""
        pixels = range(_IMAGE_HEIGHT * self._options.image_width)
        body = "".join(chr(48 + index * index % 43) for index in pixels)
        return {"ready": "/ready", "method": "POST", "path": "/read", "body": body}


def built_in(where: str, study: Study, point: Parameters) -> BuiltIn[Any] | None:
    return (Server if study.load else Training)(where, study, point) if study.workload else None


def load_at(where: str, study: Study, point: Parameters) -> Load | None:
    if (settings := study.load) is None:
        return None
    amounts: dict[str, Any] = {name: point[name] for name in _MOST if name in point}
    for name, amount in amounts.items():
        kinds = (int,) if name == "concurrency" else (int, float)
        if type(amount) not in kinds or not 0 < amount <= _MOST[name]:
            whole = "whole " if name == "concurrency" else ""
            raise InputError(
                f"{where}.parameters.{name}: must be a {whole}number above 0 and up to "
                f'{_MOST[name]:,}, not "{as_text(amount)}"'
            )
    for_url: Parameters = {name: quote(as_text(value), safe="") for name, value in point.items()}
    headers = {name: fill(text, point) for name, text in settings.headers.items()}
    if any(set(text) & set("\r\n") for text in headers.values()):
        raise InputError(f"{where}.load.headers: a value has a line break; remove it")
    has_body = bool(settings.body or settings.body_file)
    request = {
        "ready": _path(settings.ready or "/", for_url),
        "path": _path(settings.path or "/", for_url),
        "method": settings.method or ("POST" if has_body else "GET"),
        "body": fill(settings.body or "", point),
    }
    times = {"warmup_s", "duration_s", "timeout_s", "start_limit_s", "max_errors"}
    return Load(
        **amounts,
        **settings.model_dump(include=times),
        **(Server(where, study, point).request if study.workload else request),
        headers=headers,
        body_file=settings.body_file and fill(settings.body_file, point),
    )


def _path(template: str, values: Parameters) -> str:
    return quote(fill(template, values), safe="%/?&=:;,+@!$'()*[]")
