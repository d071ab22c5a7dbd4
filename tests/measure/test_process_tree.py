"""Memory of real processes that come and go, sampled without a pause so that every race is met."""

import json
import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow
MB = 10**6

# In a process of its own, because a tree takes in every child that its process ever had.
WATCH = """import json, os, subprocess, sys
from scalestudy.measure.process_tree import ProcessTree
tree, resident = ProcessTree(), []
program = subprocess.Popen([sys.executable, "-Sc", f"watcher = {os.getpid()}\\n" + sys.argv[1]])
while program.poll() is None:
    tree.look()
    resident.append(tree.memory_bytes())
assert program.returncode == 0
print(json.dumps([tree.peak_bytes(), max(resident)]))
"""
# Counts of shared pages are made as dear as a pool of many gigabytes makes them.
SAMPLE_WITH_DEAR_COUNTS = """import os, pathlib, subprocess, sys, time
from scalestudy.measure import proc
from scalestudy.measure.sampler import Sampler
def dear_shares(pid, shares=proc.shares):
    end_s = time.thread_time() + 0.1
    while time.thread_time() < end_s: pass
    return shares(pid)
proc.shares = dear_shares
nowhere = pathlib.Path(os.devnull)
sampler = Sampler(nowhere, nowhere, None)
sampler.start(time.monotonic())
subprocess.check_call([sys.executable, "-Sc", sys.argv[1]])
print(sampler.stop(time.monotonic()).peak_memory_bytes)
"""
FORKS = """import os, time
x = bytearray(b"1") * 200_000_000
for _ in range({rounds}):
    for _ in range(4):
        if not os.fork():
            time.sleep(0.05); {then}; os._exit(0)
    for _ in range(4): os.wait()
"""
SPAWNS_WHILE_A_THREAD_ALLOCATES = """import hashlib, mmap, os, threading
x = bytearray(b"1") * 200_000_000
def allocate():
    while True: hashlib.md5(mmap.mmap(-1, 4_000_000))
threading.Thread(target=allocate, daemon=True).start()
for _ in range(500): os.waitpid(os.posix_spawn("/bin/true", ["true"], {}), 0)
os._exit(0)
"""
REPLACES_WHAT_A_FORK_HOLDS = """import contextlib, mmap, os, signal, time
def load():
    pages = mmap.mmap(-1, 200_000_000, mmap.MAP_PRIVATE)
    with contextlib.suppress(OSError): pages.madvise(mmap.MADV_HUGEPAGE)
    for start in range(0, len(pages), 4096): pages[start] = 1
    return pages
x = load()
if not os.fork():
    time.sleep(6); os._exit(0)
time.sleep(0.3)
os.kill(watcher, signal.SIGSTOP)
del x
x = load()
os.kill(watcher, signal.SIGCONT)
os.wait()
os._exit(0)
"""
PARENT_FREES = """import os, time
x = bytearray(b"1") * 200_000_000
for _ in range(4):
    if not os.fork():
        time.sleep(1); os._exit(0)
time.sleep({after})
del x
for _ in range(4): os.wait()
"""
FORKS_READ_SHARED_MEMORY = """import mmap, os, time
x = mmap.mmap(-1, 200_000_000)
for start in range(0, len(x), 4096): x[start] = 1
for _ in range(4):
    if not os.fork():
        for start in range(0, len(x), 10**6): x[start : start + 10**6 : 4096]; time.sleep(0.005)
        os._exit(0)
for _ in range(4): os.wait()
"""
FORKS_SPIKE_UNSEEN = """import os, signal, time
x = bytearray(b"1") * 200_000_000
spiked, ending = os.pipe(), os.pipe()
os.kill(watcher, signal.SIGSTOP)
for _ in range(4):
    if not os.fork():
        y = bytearray(b"1") * 100_000_000; del y
        os.write(spiked[1], b"."); os.read(ending[0], 1); os._exit(0)
for _ in range(4): os.read(spiked[0], 1)
os.kill(watcher, signal.SIGCONT)
time.sleep(2)
os.write(ending[1], b"....")
for _ in range(4): os.wait()
"""
SPIKES_AFTER_ITS_FORK_ENDED = """import os, signal, subprocess, sys, time
x = bytearray(b"1") * 200_000_000
if not os.fork():
    time.sleep(0.5); os._exit(0)
os.wait()
del x
hold = "x = bytearray(b'1') * 200_000_000; print(flush=True); input()"
other = subprocess.Popen([sys.executable, "-Sc", hold], stdin=-1, stdout=-1)
other.stdout.readline()
os.kill(watcher, signal.SIGSTOP)
x = bytearray(b"1") * 200_000_000; del x
os.kill(watcher, signal.SIGCONT)
time.sleep(1)
other.communicate(b".")
"""


def watch(script, watcher=WATCH):
    return json.loads(subprocess.check_output([sys.executable, "-c", watcher, script]))


@pytest.mark.parametrize(
    "script",
    [
        FORKS.format(rounds=15, then="pass"),
        FORKS.format(rounds=15, then="os.execl('/bin/sleep', 'sleep', '0.02')"),
        FORKS.format(rounds=15, then="del x; time.sleep(0.05)"),
        SPAWNS_WHILE_A_THREAD_ALLOCATES,
        PARENT_FREES.format(after=0),
        PARENT_FREES.format(after=0.5),
        FORKS_READ_SHARED_MEMORY,
    ],
    ids=["forks end", "exec", "free", "vfork", "parent frees", "parent frees later", "mapped"],
)
def test_inherited_memory_counts_once(script):
    assert watch(script) == pytest.approx([210 * MB, 210 * MB], rel=0.1)


def test_a_fork_keeps_a_spike_of_its_own():
    peak, _ = watch(FORKS_SPIKE_UNSEEN)
    assert peak == pytest.approx(610 * MB, rel=0.1)


def test_huge_pages_that_replace_shared_ones_count():
    peak, _ = watch(REPLACES_WHAT_A_FORK_HOLDS)
    assert peak == pytest.approx(410 * MB, rel=0.1)


def test_a_parent_keeps_a_spike_once_its_forks_have_ended():
    peak, _ = watch(SPIKES_AFTER_ITS_FORK_ENDED)
    assert peak == pytest.approx(420 * MB, rel=0.1)


def test_forks_that_are_never_counted_add_only_what_they_allocate():
    script = FORKS.format(rounds=1, then="y = bytearray(b'1') * 100_000_000; time.sleep(3)")
    never = WATCH.replace("memory_bytes()", "memory_bytes(may_count=False)")
    assert watch(script, never) == pytest.approx([600 * MB, 600 * MB], rel=0.1)


@pytest.mark.alone
def test_sampling_goes_on_after_a_dear_count():
    later = "time.sleep(2); y = bytearray(b'1') * 100_000_000; time.sleep(4)"
    peak = watch(FORKS.format(rounds=1, then=later), SAMPLE_WITH_DEAR_COUNTS)
    assert peak == pytest.approx(610 * MB, rel=0.1)
