"""Ranks that know only MASTER_ADDR and MASTER_PORT tell each other things, and wait for all."""

import json
import os
import socket
import time
from typing import TextIO

_PATIENCE_S = 600
_LOOPBACK = "127.0.0.1"


class Rendezvous:
    def __init__(self, rank: int, size: int) -> None:
        self._rank, self._size = rank, size
        master = os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"])
        if rank == 0:
            # On Debian a host's own name resolves to loopback, where no other host would find it.
            interface = master[0] if master[0] == _LOOPBACK else ""
            with socket.create_server((interface, master[1]), backlog=size) as server:
                server.settimeout(_PATIENCE_S)
                peers = [server.accept()[0] for _ in range(size - 1)]
        else:
            peers = [_connect(master)]
        for peer in peers:
            peer.settimeout(None)
            peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._lines = [peer.makefile("rw") for peer in peers]
        # Those on rank 0's host may have met over loopback. Its other peers know it better.
        own = min((peer.getsockname()[0] for peer in peers), key=_is_loopback, default=_LOOPBACK)
        of_first = self.gather(own)[0]
        self.own_address: str = of_first if _is_loopback(own) else own

    def gather(self, text: str = "") -> list[str]:
        """Every rank's text, in the order of the ranks."""
        if self._rank:
            _send(self._lines[0], [self._rank, text])
            return list(json.loads(self._lines[0].readline()))
        by_rank = dict([(0, text), *(json.loads(line.readline()) for line in self._lines)])
        texts = [by_rank[rank] for rank in range(self._size)]
        for line in self._lines:
            _send(line, texts)
        return texts


def _is_loopback(address: str) -> bool:
    return address.startswith("127.")


def _send(line: TextIO, message: object) -> None:
    print(json.dumps(message), file=line, flush=True)


def _connect(master: tuple[str, int]) -> socket.socket:
    deadline = time.monotonic() + _PATIENCE_S
    while True:
        try:
            return socket.create_connection(master, _PATIENCE_S)
        except ConnectionRefusedError:  # rank 0 is still loading
            if time.monotonic() > deadline:
                raise
            time.sleep(0.05)
