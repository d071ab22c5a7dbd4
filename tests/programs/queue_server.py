"""An HTTP server with one clerk and a fixed service time, and faults to order."""

import argparse
import asyncio
import itertools
import os
import time
from pathlib import Path

parser = argparse.ArgumentParser()
parser.add_argument("port", type=int)
parser.add_argument("--service", type=float, default=0.02)
parser.add_argument("--fault", default="")
parser.add_argument("--every", type=int, default=1)
parser.add_argument("--framing", default="length")
parser.add_argument("--clerks", action="store_true", help="as many as there are requests")
options = parser.parse_args()
numbers, free_at = itertools.count(1), 0.0
BODIES = {
    "length": b"Content-Length: 2\r\n\r\nok",
    "chunked": b"Transfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\n\r\n",
    "close": b"\r\nok",
}


async def status_of(head, body):
    global free_at
    if b" /ready " in head:
        return 503 if options.fault == "unready" else 200
    if (number := next(numbers)) == 1:
        Path("request").write_bytes(head + body)
    fault = options.fault if number % options.every == 0 else ""
    if fault == "die":
        os._exit(3)
    if fault == "drop":
        raise ConnectionError
    free_at *= not options.clerks
    # By the clock, so that the timer's own lateness does not add up.
    free_at = max(free_at, time.monotonic()) + (1 if fault == "stall" else options.service)
    await asyncio.sleep(free_at - time.monotonic())
    return 500 if fault == "500" else 200


async def serve(reader, writer):
    try:
        while not writer.is_closing():
            head = await reader.readuntil(b"\r\n\r\n")
            length = head.lower().partition(b"content-length:")[2].split()[:1]
            status = await status_of(head, await reader.readexactly(int(*length)))
            writer.write(b"HTTP/1.1 %d X\r\n" % status + BODIES[options.framing])
            if options.framing == "close":
                writer.close()
    except (asyncio.IncompleteReadError, ConnectionError):
        writer.close()


async def main():
    server = await asyncio.start_server(serve, "127.0.0.1", options.port, backlog=1024)
    await server.serve_forever()


asyncio.run(main())
