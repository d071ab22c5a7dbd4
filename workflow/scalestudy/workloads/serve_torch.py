"""Text recognition over HTTP: gunicorn, with a copy of the network in each worker."""

import argparse
import json
import multiprocessing
import os
from collections.abc import Callable
from typing import Any

from gunicorn.app.base import BaseApplication
from gunicorn.errors import HaltServer

import scalestudy_meter


class Server(BaseApplication):
    def __init__(self, options: argparse.Namespace) -> None:
        self._options, self._number = options, 0
        self._loaded = multiprocessing.Value("i", 0)
        super().__init__()

    def load_config(self) -> None:
        settings = {
            "bind": f"127.0.0.1:{self._options.port}",
            "workers": self._options.replicas,
            "timeout": 0,  # loading torch from a busy file system is no hang
            "graceful_timeout": 1,
            "control_socket_disable": True,
            "post_fork": lambda _, worker: self._bind(worker.age - 1),
            "child_exit": lambda arbiter, worker: _halt(arbiter, worker),
        }
        for name, value in settings.items():
            self.cfg.set(name, value)

    def _bind(self, number: int) -> None:
        """Before torch loads: OpenMP then puts its threads on the CPUs that it finds allowed."""
        self._number, threads = number, self._options.threads
        if self._options.thread_binding == "close":
            cpus = sorted(os.sched_getaffinity(0))
            os.sched_setaffinity(
                0, {cpus[(number * threads + i) % len(cpus)] for i in range(threads)}
            )

    def load(self) -> Callable[[dict[str, Any], Callable[..., Any]], list[bytes]]:
        import torch

        from text_recognition import HEIGHT, Recogniser

        options = self._options
        torch.set_num_threads(options.threads)
        recogniser, blank = Recogniser(options.channels), bytes(HEIGHT * options.image_width)
        recogniser.read(blank)
        if self._number == 0:
            operations, moved = recogniser.cost(blank)
            threads = torch.get_num_threads()
            scalestudy_meter.record(operations=operations, bytes=moved, intra_op_threads=threads)
        with self._loaded.get_lock():
            self._loaded.value += 1

        def application(request: dict[str, Any], respond: Callable[..., Any]) -> list[bytes]:
            pixels, status, answer = request["wsgi.input"].read(), "200 OK", {}
            if request["PATH_INFO"] == "/ready":
                if self._loaded.value < options.replicas:
                    status = "503 Service Unavailable"
            elif len(pixels) == len(blank):
                answer = {"text": recogniser.read(pixels)}
            else:
                status = "400 Bad Request"
            body = json.dumps(answer).encode()
            respond(
                status, [("Content-Type", "application/json"), ("Content-Length", str(len(body)))]
            )
            return [body]

        return application


def _halt(arbiter: Any, worker: Any) -> None:
    """gunicorn would start another, and the run would be timed with fewer workers meanwhile."""
    if arbiter.LISTENERS:
        raise HaltServer(f"Error: worker {worker.pid} has died", 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("port", "replicas", "threads", "channels", "image_width"):
        parser.add_argument(f"--{name}", type=int, required=True)
    parser.add_argument("--thread_binding", choices=["none", "close"], required=True)
    Server(parser.parse_args()).run()


if __name__ == "__main__":
    main()
