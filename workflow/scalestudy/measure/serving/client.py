"""A small HTTP/1.1 client for one loopback server: a general one would be the bottleneck."""

import asyncio
import collections
import time
from typing import Any

import httptools

_KEEP_ALIVE_S = 0.5  # no server closes a connection for having been idle less long
_MOST_CONNECTIONS = 1000  # further requests wait for one, and the wait counts as latency


def encode(method: str, path: str, port: int, headers: dict[str, str], body: bytes) -> bytes:
    known = {"host": f"127.0.0.1:{port}"} | {name.lower(): text for name, text in headers.items()}
    if body or method not in ("GET", "HEAD"):
        known["content-length"] = str(len(body))
    lines = [f"{method} {path} HTTP/1.1", *(f"{name}: {text}" for name, text in known.items())]
    return "\r\n".join([*lines, "", ""]).encode() + body


class _Connection(asyncio.Protocol):
    def __init__(self) -> None:
        self.is_reusable, self.idle_since = True, 0.0
        self.has_heard = False
        self._parser = httptools.HttpResponseParser(self)
        self._answer: asyncio.Future[int] | None = None
        self._ends_at_close = self._has_length = False

    def connection_made(self, transport: Any) -> None:
        self.transport = transport

    def send(self, request: bytes) -> "asyncio.Future[int]":
        self._answer = asyncio.get_running_loop().create_future()
        self.has_heard = self._ends_at_close = self._has_length = False
        self.transport.write(request)
        return self._answer

    def data_received(self, data: bytes) -> None:
        self.has_heard = True
        try:
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade):
            self._end(ConnectionError("the answer is not HTTP"))

    def on_header(self, name: bytes, _value: bytes) -> None:
        self._has_length |= name.lower() in (b"content-length", b"transfer-encoding")

    def on_headers_complete(self) -> None:
        self._ends_at_close = not self._has_length and self._parser.get_status_code() >= 200

    def on_message_complete(self) -> None:
        if (status := self._parser.get_status_code()) >= 200:  # not an interim 100 Continue
            self.is_reusable = self._parser.should_keep_alive()
            self._end(status)

    def connection_lost(self, error: Exception | None) -> None:
        self.is_reusable = False
        if self._ends_at_close and error is None:
            self._end(self._parser.get_status_code())
        self._end(ConnectionError("the connection closed before the whole answer"))

    def _end(self, result: int | Exception) -> None:
        if self._answer and not self._answer.done():
            if isinstance(result, Exception):
                self._answer.set_exception(result)
            else:
                self._answer.set_result(result)


class Client:
    def __init__(self, port: int, connections: int = 0) -> None:
        self._port = port
        self._idle: collections.deque[_Connection] = collections.deque()
        self._turns = asyncio.Semaphore(max(connections, _MOST_CONNECTIONS))

    async def fault_of(self, request: bytes, deadline: float) -> str | None:
        """Why it failed, or None once a 2xx answer has arrived whole."""
        try:
            async with asyncio.timeout_at(deadline), self._turns:
                status = await self._status_of(request)
        except TimeoutError:
            return "timed out"
        except ConnectionRefusedError:
            return "connection refused"
        except OSError as error:
            return error.strerror or str(error)
        return None if status < 300 else f"HTTP {status}"

    async def _status_of(self, request: bytes) -> int:
        while self._idle:
            if (connection := self._idle.pop()).is_reusable:
                was_idle = time.monotonic() - connection.idle_since > _KEEP_ALIVE_S
                try:
                    return await self._exchange(connection, request)
                except ConnectionError:
                    if connection.has_heard or not was_idle:
                        raise
                    break  # the server closed it, being idle, just as we used it: RFC 9112, 9.3.1
        loop = asyncio.get_running_loop()
        _, connection = await loop.create_connection(_Connection, "127.0.0.1", self._port)
        return await self._exchange(connection, request)

    async def _exchange(self, connection: _Connection, request: bytes) -> int:
        try:
            status = await connection.send(request)
        except BaseException:
            connection.transport.abort()
            raise
        if connection.is_reusable:
            connection.idle_since = time.monotonic()
            self._idle.append(connection)
        else:
            connection.transport.close()
        return status
