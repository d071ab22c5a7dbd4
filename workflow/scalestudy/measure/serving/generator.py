"""The load generator: it waits for the server, warms it up, and times requests."""

import asyncio
import csv
import gc
import gzip
import math
import os
import random
import resource
import sys
import time
from array import array
from collections import Counter
from pathlib import Path

from scalestudy import store
from scalestudy.measure.serving.client import Client, encode
from scalestudy.store.records import Load, Served, Spec

_GIVE_UP_AFTER = 200  # failures in a row
_TIMER_STEP_S = 0.001  # epoll's; it rounds a wait up


def percentile(ordered: list[float], share: float) -> float | None:
    """None if the requests are too few to bound it from above with 95% confidence (Wilks, 1941).

    Also None where it falls among the failed requests, whose latency is infinite.
    """
    if not ordered or share ** len(ordered) > 0.05:
        return None
    found = ordered[math.ceil(share * len(ordered)) - 1]
    return found if found < math.inf else None


class _Trial:
    def __init__(self, load: Load, client: Client, request: bytes) -> None:
        self._load, self._client, self._request = load, client, request
        self.start_s = time.monotonic() + load.warmup_s
        self.end_s = self.start_s + load.duration_s
        # Of the requests that were due in the timed window.
        self.due_s, self.latencies_s, self.lags_s = array("d"), array("d"), array("d")
        self.faults: Counter[str] = Counter()
        self.last_fault: str | None = None
        self._answered = 0.0  # in the timed window of a closed loop
        self._answered_at_s, self._least_latency_s = array("d"), math.inf
        self._unanswered = self._failures_in_a_row = 0

    @property
    def is_hopeless(self) -> bool:
        return self._failures_in_a_row >= _GIVE_UP_AFTER and self._load.max_errors < 0.5

    @property
    def answered(self) -> float:
        """An open loop's answers follow its arrivals by the service time; so does the window."""
        shifted = (at_s - self._least_latency_s for at_s in self._answered_at_s)
        return self._answered + sum(self.start_s <= at_s < self.end_s for at_s in shifted)

    async def _ask(self, due_s: float) -> None:
        is_timed = self.start_s <= due_s < self.end_s
        self._unanswered += due_s < self.end_s
        if is_timed and self._load.rate:
            self.lags_s.append(time.monotonic() - due_s)
        fault = await self._client.fault_of(self._request, due_s + self._load.timeout_s)
        now_s = time.monotonic()
        self._unanswered -= due_s < self.end_s
        self._failures_in_a_row = self._failures_in_a_row + 1 if fault else 0
        if fault:
            self.last_fault = fault
            self.faults[fault] += is_timed
        elif self._load.rate:
            self._answered_at_s.append(now_s)
            self._least_latency_s = min(self._least_latency_s, now_s - due_s)
        else:  # by its share in the window, or a slow service would be out by a request a client
            inside_s = min(now_s, self.end_s) - max(due_s, self.start_s)
            self._answered += max(inside_s, 0) / (now_s - due_s)
        if is_timed:
            self.due_s.append(due_s - self.start_s)
            self.latencies_s.append(math.inf if fault else now_s - due_s)

    async def closed_loop(self) -> None:
        """The load stays on until the last timed request is answered, which would else be fast."""
        while (time.monotonic() < self.end_s or self._unanswered) and not self.is_hopeless:
            await self._ask(time.monotonic())

    async def open_loop(self, rate: float, seed: int) -> None:
        randomness, due_s = random.Random(seed), time.monotonic()
        async with asyncio.TaskGroup() as requests:
            while (
                due_s := due_s + randomness.expovariate(rate)
            ) < self.end_s and not self.is_hopeless:
                # The timer would add up to a step to every latency, so the rest is waited out here.
                await asyncio.sleep(due_s - time.monotonic() - 2 * _TIMER_STEP_S)
                while (early_s := due_s - time.monotonic()) > 0:
                    time.sleep(min(early_s, _TIMER_STEP_S / 5))
                    await asyncio.sleep(0)
                requests.create_task(self._ask(due_s))
        await asyncio.sleep(0 if self.is_hopeless else self.end_s - time.monotonic())

    async def cpu_s(self) -> float:
        await asyncio.sleep(self.start_s - time.monotonic())
        before = time.process_time()
        await asyncio.sleep(self.end_s - time.monotonic())
        return time.process_time() - before


async def _until_ready(load: Load, port: int) -> None:
    client, request = Client(port), encode("GET", load.ready, port, load.headers, b"")
    deadline, last = time.monotonic() + load.start_limit_s, "timed out"
    while time.monotonic() < deadline:
        if (fault := await client.fault_of(request, min(deadline, time.monotonic() + 10))) is None:
            return
        last = last if fault == "timed out" else fault
        await asyncio.sleep(0.1)
    hint = "; it must listen at {port}" * (last == "connection refused")
    sys.exit(
        f"the server was not ready within {load.start_limit_s:g} s; GET {load.ready}: {last}{hint}"
    )


async def _generate(spec: Spec, run: store.RunFolder, port: int, body: bytes) -> Served:
    load = spec.load
    assert load
    asyncio.get_running_loop().add_reader(0, os._exit, 1)  # the supervisor has died
    await _until_ready(load, port)
    request = encode(load.method, load.path, port, load.headers, body)
    trial = _Trial(load, Client(port, load.concurrency or 0), request)
    cpu_s = asyncio.create_task(trial.cpu_s())
    if load.rate:  # a repetition's arrivals are the same for every setting
        await trial.open_loop(load.rate, spec.repetition)
    else:
        await asyncio.gather(*(trial.closed_loop() for _ in range(load.concurrency or 1)))
    if trial.is_hopeless:
        sys.exit(f"{_GIVE_UP_AFTER} requests in a row failed: {trial.last_fault}")
    with gzip.open(run.requests, "wt", compresslevel=1, newline="") as file:
        rows = zip(trial.due_s, trial.latencies_s, strict=True)
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["due_s", "latency_s"])
        writer.writerows((f"{due:.6f}", f"{s:.6f}" if s < math.inf else "") for due, s in rows)
    ordered, lags = sorted(trial.latencies_s), sorted(trial.lags_s)
    return Served(
        start_s=trial.start_s,
        seconds=load.duration_s,
        requests=len(ordered),
        faults=dict(+trial.faults),
        requests_per_s=trial.answered / load.duration_s,
        latency_p50_s=percentile(ordered, 0.5),
        latency_p95_s=percentile(ordered, 0.95),
        latency_p99_s=percentile(ordered, 0.99),
        generator_cpu_s=await cpu_s,
        send_lag_p95_s=percentile(lags, 0.95),
    )


def main() -> None:
    folder, run_id, port = sys.argv[1:]
    run = store.RunFolder(run_id, Path(folder))
    spec = store.read(run.spec, Spec)
    assert spec.load
    body = (
        Path(folder, spec.load.body_file).read_bytes()
        if spec.load.body_file
        else spec.load.body.encode()
    )
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    gc.freeze()  # so that its pauses, which would pass for the server's, stay short
    store.write(run.served, asyncio.run(_generate(spec, run, int(port), body)))
