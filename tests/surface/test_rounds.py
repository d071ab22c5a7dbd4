"""Simulated studies that choose their own runs."""

import itertools
from dataclasses import dataclass, field, replace

import numpy as np
import pytest

from scalestudy.surface.regression import Points, Runs, Surface
from scalestudy.surface.rounds import Grid, next_round, precision

DOUBLING, CLOSE, SIZES = [1, 2, 4, 8, 16, 32], [1, 2, 3, 4, 6, 8], [1, 2, 4, 8, 16]


def planted(count, size):
    return 0.3 + size**1.5 * (0.05 + 0.95 / count) + 0.1 * np.log(count)


@dataclass
class Study:
    """Runs are stopped at their limits, as real ones are. The budget is in core-seconds."""

    counts: list
    sizes: list = field(default_factory=lambda: SIZES)
    law: object = planted
    noise: float = 0
    start_up: float = 0
    per_node: int | None = None
    first_run_factor: float = 1

    def __post_init__(self):
        values = np.array(list(itertools.product(self.counts, self.sizes)), float)
        self.cores, self.truth = values[:, 0], self.law(*values.T)
        self.points = Points(values, self.per_node and np.ceil(self.cores / self.per_node))
        self.once_through = self.cores @ (self.truth + self.start_up)
        self.random, self.runs, self.rounds, self.spent = np.random.default_rng(0), [], [], 0

    @property
    def grid(self):
        rows, times, limits = np.array(self.runs).reshape(-1, 3).T
        rows, lasted = rows.astype(int), times + self.start_up
        done = lasted <= limits
        return Grid(
            self.points,
            -1,
            Runs(self.points[rows], times)[done],
            Runs(self.points[rows], np.minimum(lasted, limits), ~done),
            self.cores,
            3 - np.bincount(rows[done], minlength=len(self.points)),
            self.first_run_factor,
        )

    def run(self, budget, within=None, *, counts_rounds=True):
        """The round that stops it, which must come after at most 8 others."""
        for left in range(8, -1, -1):
            asked = next_round(
                [self.grid],
                budget=budget,
                spent=self.spent,
                within=within,
                seed=0,
                rounds_left=left if counts_rounds else None,
            )
            if asked.stop:
                assert not asked.choices
                return asked
            self.take(asked.choices, budget - self.spent)
        raise AssertionError("The study does not end")

    def take(self, choices, left):
        held = 0
        for choice in choices:
            row, limit = choice.candidate, choice.most_seconds or np.inf
            is_first = all(run[0] != row for run in self.runs)
            rate = self.cores[row] * (self.first_run_factor if is_first else 1)
            time = self.truth[row] * self.random.lognormal(0, self.noise)
            self.runs.append((row, time, limit))
            self.spent += rate * min(time + self.start_up, limit)
            held += rate * (choice.most_seconds or 0)
        assert held <= left and 0 < len(choices) <= 100
        assert (self.grid.runs_left >= 0).all()
        self.rounds.append([choice.candidate for choice in choices])

    def estimates(self):
        return Surface(self.grid.measured, -1).at(self.points)


@pytest.mark.parametrize("counts", [DOUBLING, CLOSE])
@pytest.mark.parametrize("start_up", [0, 3])
@pytest.mark.parametrize(("noise", "repetitions"), [(0, 1), (0.01, 1), (0.03, 3)])
def test_a_law_is_recovered_from_under_a_third_of_the_cost(counts, start_up, noise, repetitions):
    study = Study(counts, noise=noise, start_up=start_up)
    budget = 0.3 * repetitions * study.once_through
    assert study.run(budget).stop == "spent"
    band = study.estimates()
    assert study.rounds[0] == [0]
    assert 0.8 * budget < study.spent <= budget
    assert band.middle == pytest.approx(study.truth, rel=0.1)
    assert ((band.low <= study.truth) & (study.truth <= band.high)).mean() >= 0.9


def test_a_study_ends_in_time_without_being_told_the_rounds():
    study = Study(DOUBLING, noise=0.02, first_run_factor=2)
    assert study.run(0.6 * study.once_through, counts_rounds=False).stop == "spent"
    assert study.spent > 0.5 * study.once_through


@pytest.mark.parametrize("cliff", [2, 3])
def test_a_cliff_at_the_node_boundary_is_found_early(cliff):
    study = Study(
        DOUBLING,
        law=lambda count, size: planted(count, size) * np.where(count > 8, cliff, 1),
        noise=0.01,
        per_node=8,
    )
    study.run(0.3 * study.once_through)
    assert {8, 16} <= set(study.cores[study.rounds[1]])
    assert study.estimates().middle == pytest.approx(study.truth, rel=0.1)


def test_limits_allow_for_a_program_that_stops_scaling():
    study = Study(DOUBLING, law=lambda count, size: size / np.minimum(count, 4), noise=0.01)
    study.run(0.3 * study.once_through)
    assert study.cores[[run[0] for run in study.runs]].max() >= 16
    assert not study.grid.lasted.is_cut_off.any()


def test_a_smaller_value_may_be_the_slower():
    study = Study(DOUBLING, law=lambda count, size: planted(count, 16 / size))
    assert study.run(10 * study.truth[0]).stop == "spent"
    assert np.mean(abs(study.estimates().middle / study.truth - 1)) < 0.03


def test_a_wide_step_in_size_is_tried_though_no_limit_could_be_sure():
    study = Study(DOUBLING, sizes=[1, 10], law=lambda count, size: size * (0.05 + 1 / count))
    assert study.run(0.5 * study.once_through).stop == "spent"
    assert study.estimates().middle == pytest.approx(study.truth, rel=0.1)


def test_noise_is_met_with_repetitions():
    def runs_a_point(noise):
        study = Study(DOUBLING, noise=noise)
        study.run(0.5 * study.once_through)
        return len(study.runs) / len({run[0] for run in study.runs})

    assert runs_a_point(0.15) > runs_a_point(0)


def test_a_precision_stops_it_early_but_not_on_a_few_points():
    study = Study(DOUBLING, noise=0.01)
    assert precision([study.grid]) is None
    assert study.run(3 * study.once_through, within=0.05).stop == "precise"
    assert precision([study.grid]) <= 0.05 and study.spent < study.once_through
    assert study.estimates().middle == pytest.approx(study.truth, rel=0.05)

    lax = Study(DOUBLING)
    assert lax.run(3 * lax.once_through, within=100).stop == "precise"
    assert len({run[0] for run in lax.runs}) >= 10


@pytest.mark.parametrize(("counts", "sizes"), [([4], [1]), ([1, 2], [1]), (DOUBLING, SIZES)])
def test_a_large_budget_runs_everything(counts, sizes):
    study = Study(counts, sizes)
    assert study.run(1000 * study.once_through).stop == "complete"
    assert len(study.runs) == 3 * len(study.points)


def test_a_budget_too_small_costs_one_run_and_names_one_that_does():
    study = Study(DOUBLING)
    asked = study.run(3 * study.truth[0])
    assert asked.stop == "too_small" and len(study.runs) == 1
    assert asked.needed_hours < 0.15 * study.once_through
    assert study.run(asked.needed_hours).stop == "spent"
    assert precision([study.grid]) is not None


def test_a_first_run_that_used_up_the_budget_ends_the_study():
    study = Study(DOUBLING)
    study.runs.append((0, 100, 5))
    asked = next_round([study.grid], budget=5, spent=5, within=None, seed=0)
    assert asked.stop == "too_small" and asked.needed_hours > 25


def test_failed_candidates_are_left_alone_and_every_grid_is_served():
    study = Study(DOUBLING)
    failed = replace(study.grid, runs_left=np.where(study.cores == 1, 0, 3))
    dead = replace(study.grid, runs_left=np.zeros(len(study.points), int))
    asked = next_round([dead, failed, study.grid], budget=99, spent=0, within=None, seed=0)
    assert [(one.grid, study.cores[one.candidate]) for one in asked.choices] == [(1, 2), (2, 1)]

    study.runs.append((5, study.truth[5], np.inf))
    grids = [dead, replace(study.grid, runs_left=failed.runs_left), study.grid]
    choices = next_round(grids, budget=999, spent=2, within=None, seed=0).choices
    assert {one.grid for one in choices} == {1, 2}
    assert all(study.cores[one.candidate] > 1 for one in choices if one.grid == 1)
    costs = [one.seconds * study.cores[one.candidate] for one in choices]
    assert costs == sorted(costs)


def test_choices_depend_on_the_seed_and_not_on_the_order_of_rows():
    study = Study(list(range(1, 41)), list(range(1, 21)), noise=0.03)
    study.run(0.002 * study.once_through)
    grid, random = study.grid, np.random.default_rng(1)
    order = random.permutation(len(study.points))
    shuffled = replace(
        grid,
        candidates=grid.candidates[order],
        rates=grid.rates[order],
        runs_left=grid.runs_left[order],
        measured=grid.measured[random.permutation(len(grid.measured))],
        lasted=grid.lasted[random.permutation(len(grid.lasted))],
    )

    def asked(one, seed):
        found = next_round([one], budget=9 * study.spent, spent=study.spent, within=None, seed=seed)
        return [(*one.candidates.values[c.candidate], c.most_seconds) for c in found.choices]

    assert asked(grid, 0) == asked(shuffled, 0) != asked(grid, 1)
