"""The workloads' options, data and verdicts, which need no framework to check."""

import dataclasses
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest

from scalestudy.config.catalog import SCRIPTS, WORKLOADS


@pytest.fixture
def options(folder, monkeypatch):
    """As the script reads them from the planner's command."""
    monkeypatch.syspath_prepend(SCRIPTS)
    monkeypatch.syspath_prepend(SCRIPTS.with_name("meter"))
    from options import CnnOptions, NmtOptions

    def read(workload="nmt-torch", scaling="strong", **parameters):
        keys = {"command": None, "workload": workload, "scaling": scaling}
        (job,) = folder.plan(parameters={"threads": 1} | parameters, **keys).jobs.values()
        monkeypatch.setattr(sys, "argv", shlex.split(job.spec.command)[1:])
        return (NmtOptions if workload.startswith("nmt") else CnnOptions).from_command_line()

    return read


@pytest.mark.parametrize("workload", sorted(WORKLOADS.keys() - {"serve-torch"}))
def test_every_parameter_reaches_the_script(options, workload):
    defaults = WORKLOADS[workload].parameters().model_dump()
    assert defaults.items() <= dataclasses.asdict(options(workload)).items()


@pytest.mark.parametrize(("scaling", "sentences"), [("weak", [5, 5]), ("strong", [3, 2])])
def test_weak_keeps_the_batch_of_a_replica_and_strong_of_the_job(options, scaling, sentences):
    from nmt_task import make_task

    task = make_task(options(scaling=scaling, replicas=2, batch_size=5))
    first = [task.batches_of(replica)[0] for replica in range(2)]
    assert [len(batch.arrays[0]) for batch in first] == sentences
    source, backwards, _, target = first[0].arrays
    assert first[0].work == (source > 0).sum() + (target > 0).sum() < 2 * source.size
    words = source[0][source[0] > 0]
    assert list(source[0][backwards[0]][: len(words)]) == list(words[::-1])


def read_text(options, english, german):
    from corpus import from_text

    Path("en").write_bytes(english)
    Path("de").write_bytes(german)
    return np.stack(from_text(options(source_text="en", target_text="de", max_length=3), 6))


@pytest.mark.parametrize(
    "english",
    [
        b"\xef\xbb\xbfa b\nb c a\n",
        b"a b\r\nb c a\r\n",
        b"a\rb\nb c a",
        b" a\tb \nb  c a\n\n\n",
    ],
)
def test_text_as_people_save_it(options, english):
    clean = read_text(options, b"a b\nb c a\n", b"x\ny x\n")
    assert {(int((s > 0).sum()), int((t > 0).sum())) for s, t in zip(*clean, strict=True)} == {
        (2, 1),
        (3, 2),
    }
    assert (read_text(options, english, b"x\ny x\n") == clean).all()


@pytest.mark.parametrize(
    ("english", "message"),
    [
        (b"a\n", "not parallel: en ends before line 2"),
        (b"a\nb\nc\n", "not parallel: de ends before line 3"),
        (b"a b c d\n\n", "no pair of lines with 1 to max_length"),
        ("a\nb\n".encode("utf-16"), "en is not UTF-8"),
    ],
)
def test_text_that_is_not_a_corpus(options, english, message):
    with pytest.raises(SystemExit, match=message):
        read_text(options, english, b"x\ny\n")


@pytest.mark.parametrize(
    ("precision", "dtypes", "rounds", "accepted"),
    [
        ("tf32", {"float32"}, True, True),
        ("tf32", {"float32"}, False, False),  # a GPU from before Ampere
        ("fp32", {"float32"}, True, False),
        ("bf16", {"bfloat16", "float16"}, False, False),
    ],
)
def test_no_run_is_measured_under_another_precisions_label(
    options, capfd, precision, dtypes, rounds, accepted
):
    from verdict import Kernels, accept

    asked, kernels = (
        options("cnn-torch", gpus=1, precision=precision),
        Kernels(dtypes, set(), rounds),
    )
    if accepted:
        accept(kernels, asked)
        assert '"matmul_dtype": "tf32"' in capfd.readouterr().out
    else:
        with pytest.raises(SystemExit):
            accept(kernels, asked)
        assert f'"skip": "asked for {precision}' in capfd.readouterr().out
