"""`build`."""

import shutil
from pathlib import Path

import pytest

from helpers import TAKES_TURNS, require, study
from scalestudy.store.failures import evidence

TREE = {
    "src/Makefile": "$(OUT)/solver: main.c\n\t$(CC) $(OPT) -o $@ $<\n\techo $(OPT) >>../built\n",
    "src/main.c": '#include <stdio.h>\n#include "n.h"\nint main() { printf("t %d\\n", N * K); }\n',
    "src/n.h": "#define N 1\n",
    "src/notes.txt": "",
    "src/deck.in": "",
    "other/main.c": "",
    "other/go.sh": "cc src/main.c -o $1/a",
}
CODE = {"src/Makefile", "src/main.c", "src/n.h", "other/main.c"}
SOLVER = {
    "build": "make -C {study_dir}/src OUT={build_dir} OPT={opt}",
    "command": "{build_dir}/solver {n}",
    "scaling": "size",
    "metric": {"kind": "time", "pattern": r"t (\S+)"},
}


@pytest.fixture(autouse=True)
def sources(folder):
    for name, text in TREE.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)


def built():
    return sorted(Path("built").read_text().splitlines())


@TAKES_TURNS
@pytest.mark.workflow
def test_each_option_builds_once_and_a_broken_one_stops_only_its_runs(folder):
    require(shutil.which("make") and shutil.which("cc"), "make or cc is not installed")
    options = ["-DK=2", "-O3 -DK=3", "-DK=oops"]
    folder.configure(s=study(**SOLVER, parameters={"n": [1, 2], "opt": options}, repetitions=2))
    output = folder.snakemake("results/studies/s/runs.csv", status=1)
    assert built() == options[:2]
    assert folder.column("s", "value") == ["2.0"] * 4 + ["3.0"] * 4 + [""] * 4
    assert (
        "oops" in folder.column("s", "cause")[-1]
        and "undeclared" in folder.column("s", "cause")[-1]
    )
    assert "in expansion of macro" in output  # which only the compiler's lines have
    failed = folder.table("s")[-1]

    folder.configure(s=study(**SOLVER, parameters={"n": [1, 3], "opt": options[:2]}))
    folder.snakemake("results/studies/s/runs.csv")
    assert built() == options[:2]

    shutil.rmtree("results/builds")
    kept = evidence(failed["run_id"], failed["cause"])  # for the report, also in a pack
    assert kept.key == "build" and kept.script.endswith("OPT=-DK=oops")
    assert any("in expansion of macro" in line for line in kept.log.lines)
    folder.snakemake("results/studies/s/runs.csv")
    assert built() == options[:2] and not any(folder.column("s", "notes"))

    Path("src/n.h").write_text("#define N 10\n")
    folder.snakemake("results/studies/s/runs.csv")
    assert built() == sorted(options[:2] * 2)
    assert folder.column("s", "value") == ["20.0", "20.0", "30.0", "30.0"]


@TAKES_TURNS
@pytest.mark.workflow
def test_after_setup_and_what_goes_wrong_in_a_source_tree(folder):
    script = "echo 'echo t '$T >{build_dir}/solver; chmod +x {build_dir}/solver; : {opt}"
    keys = SOLVER | {"parameters": {"n": [1], "opt": ["a", "b"]}}
    folder.configure(
        s=study(
            **keys | {"build": script},
            setup="export T=4; cat in",
            workdir="private",
            inputs={"in": "src/n.h"},
        ),
        generates=study(**keys | {"build": "date +%N >$(echo src)/made.h; ls src {build_dir}"}),
    )
    output = folder.snakemake(
        *(f"results/studies/{n}/runs.csv" for n in ("s", "generates")), status=1
    )
    assert "build names no source file" in output
    assert folder.column("s", "value") == ["4.0", "4.0"]
    assert "it changed its own sources (src/made.h)" in folder.column("generates", "cause")[0]
    assert "opt = a and opt = b gave the same program" in folder.answer("s")[1]


@TAKES_TURNS
@pytest.mark.workflow
def test_objects_of_another_variant_are_not_taken(folder):
    Path("src/Makefile").write_text("CFLAGS = $(OPT)\nsolver: main.o\n\t$(CC) -o $@ $<\n")
    keys = SOLVER | {"parameters": {"n": [1], "opt": ["-DK=2", "-DK=3"]}}
    build = "make -C src OPT={opt} && cp src/solver {build_dir}"
    folder.configure(s=study(**keys | {"build": build}))
    folder.snakemake("results/studies/s/runs.csv", status=1)
    (failed,) = filter(None, folder.column("s", "cause"))
    assert "may have taken src/main.o from an earlier build" in failed
    folder.configure(s=study(**keys | {"build": build.replace("make", "make -B")}))
    folder.snakemake("results/studies/s/runs.csv")
    assert folder.column("s", "value") == ["2.0", "3.0"]


@pytest.mark.parametrize("option", ["-I../other", "-I$(TOP)/other", "${DIR}/../other/main.c"])
def test_what_only_the_makefile_names(folder, option):
    Path("src/Makefile").write_text(f"FLAGS = {option}\n")
    before = folder.plan(build="make -C src OUT={build_dir}").jobs.keys()
    Path("other/main.c").write_text("edited")
    assert folder.plan(build="make -C src OUT={build_dir}").jobs.keys() != before


@pytest.mark.parametrize(
    ("build", "keys", "counted"),
    [
        ("make -C src OUT={build_dir}", {}, {"src/Makefile", "src/main.c", "src/n.h"}),
        (
            "cd {study_dir}/src && make OUT={build_dir}",
            {},
            {"src/Makefile", "src/main.c", "src/n.h"},
        ),
        ("cmake -S src -B {build_dir}", {}, {"src/Makefile", "src/main.c", "src/n.h"}),
        ("cc src/main.c -o {build_dir}/a", {}, {"src/main.c", "src/n.h"}),
        ("cc -I/usr/include other/*.c -o {build_dir}/a", {}, {"other/main.c"}),
        ("cp other/main.c {build_dir}; cd {build_dir}; make", {}, {"other/main.c"}),
        ("make -C src OUT={build_dir}", {"sources": ["src/*.c"]}, {"src/main.c"}),
        ("make OUT={build_dir}", {}, CODE),
        ("make OUT={build_dir}", {"sources": ["src/deck.in"]}, CODE | {"src/deck.in"}),
        ("bash other/go.sh {build_dir}", {}, CODE - {"src/Makefile"} | {"other/go.sh"}),
        ("cd {build_dir}; make -f {study_dir}/src/Makefile X={study_dir}/other", {}, CODE),
        ("cc -DN=$((4 / 2 * 3)) other/main.c -o {build_dir}/a", {}, {"other/main.c"}),
    ],
)
def test_which_edits_measure_again(folder, build, keys, counted):
    found = set()
    for name in TREE:
        before = folder.plan(build=build, **keys).jobs.keys()
        Path(name).write_text(TREE[name] + "\n")
        Path("src/main.o").write_text(name)
        if folder.plan(build=build, **keys).jobs.keys() != before:
            found.add(name)
    assert found == counted


@pytest.mark.parametrize(
    ("keys", "count"),
    [
        ({}, 1),
        ({"build": "make OPT={opt} OUT={build_dir}"}, 2),
        ({"build": "make N={size} OUT={build_dir}"}, 3),
        ({"setup": "module load {opt}"}, 2),
        ({"env": {"CFLAGS": "-DN={size}"}}, 3),
        ({"setup": "export OPT=-DN={replicas}"}, 3),  # which the Makefile reads
        ({"env": {"CFLAGS": "{opt}", "N": "{size}", "P": "{replicas}"}}, 2),
    ],
)
def test_how_many_builds(folder, keys, count):
    sweep = {
        "parameters": {"replicas": [1, 2, 4], "opt": ["a", "b"]},
        "derived": {"size": "9 * replicas"},
    }
    plan = folder.plan(**{"build": "make OUT={build_dir}"} | keys, **sweep, repetitions=2)
    assert len({job.spec.build for job in plan.jobs.values()}) == count
