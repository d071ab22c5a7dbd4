"""Notice, from a rank's samples, the time in which its program was not allowed to run."""

import time

from scalestudy.measure import hardware
from scalestudy.measure.process_tree import ProcessTree
from scalestudy.store.records import Stops

# A loaded machine makes samples late too, though seldom by seconds.
_LATE_AFTER_A_SIGNAL_S, _LATE_WITHOUT_ONE_S = 0.25, 2


class StopDetector:
    def __init__(self) -> None:
        self.was_continued = False  # by SIGCONT: we cannot catch the stop, but we can its end
        self._asleep_s = _asleep_s()
        self._sampled_s = self._cpu_s = self._longest_wait_s = 0.0
        self._gaps_s: list[float] = []
        self._all_stopped_s = self._some_stopped_s = 0.0

    def start(self, start_s: float) -> None:
        self._sampled_s, self._asleep_s = start_s, _asleep_s()

    def sampled(self, tree: ProcessTree, now_s: float, due_after_s: float) -> None:
        """After each look at the tree, which was due so long after the last."""
        elapsed_s, cpu_s = max(0, now_s - self._sampled_s), tree.cpu_s - self._cpu_s
        self._sampled_s, self._cpu_s = now_s, tree.cpu_s
        waited_s = min(elapsed_s, due_after_s)
        self._longest_wait_s = max(self._longest_wait_s, waited_s)
        if (late_s := elapsed_s - waited_s) > _LATE_AFTER_A_SIGNAL_S:
            # For as long as the program worked on, only we were held up.
            self._gaps_s.append(late_s - cpu_s / len(hardware.own_cpus()))
        states = tree.states
        if states == {b"T"}:
            self._all_stopped_s += waited_s
        # A tracer holds its program ("t") at every system call, and works meanwhile.
        elif b"T" in states or (b"t" in states and not cpu_s):
            self._some_stopped_s += waited_s

    def found(self) -> Stops:
        suspended_s, doubtful_s = max(0, _asleep_s() - self._asleep_s), self._some_stopped_s
        if self.was_continued:
            suspended_s += sum(gap for gap in self._gaps_s if gap > _LATE_AFTER_A_SIGNAL_S)
            doubtful_s = max(doubtful_s, self._longest_wait_s)  # it may have fallen in one
        else:  # a cgroup's freezer and a paused virtual machine send no signal
            doubtful_s += sum(gap for gap in self._gaps_s if gap > _LATE_WITHOUT_ONE_S)
        return Stops(
            suspended_s=round(suspended_s, 2),
            program_stopped_s=round(self._all_stopped_s, 2),
            doubtful_s=round(doubtful_s, 2),
        )


def _asleep_s() -> float:
    """Of these two clocks, only the first goes on while the machine sleeps."""
    return time.clock_gettime(time.CLOCK_BOOTTIME) - time.monotonic()
