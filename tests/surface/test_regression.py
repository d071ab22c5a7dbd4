"""The model in several parameters, on planted laws."""

import itertools

import numpy as np
import pytest

from scalestudy.surface.regression import Points, Runs, Surface, fewest_points

COUNTS, SIZES = [1, 2, 4, 8, 16, 32], [1, 2, 4, 8, 16]


def grid(*axes, per_node=None):
    values = np.array(list(itertools.product(*axes)), float)
    return Points(values, None if per_node is None else np.ceil(values[:, 0] / per_node))


def strong(points):
    count, size = points.values.T
    return 0.3 + size**1.5 * (0.05 + 0.95 / count) + 0.1 * np.log(count)


def holds(band, truth):
    return (band.low <= truth) & (truth <= band.high)


@pytest.mark.parametrize(
    ("power", "law"),
    [
        (-1, strong),
        (0, lambda p: p.values[:, 1] + 0.4 * np.log2(p.values[:, 0])),
        (-1, lambda p: (p.values[:, 1] + 0.4 * np.log2(p.values[:, 0])) / p.values[:, 0]),
        (None, lambda p: 2 + p.values[:, 0] ** 2 / p.values[:, 1]),
    ],
    ids=["strong", "weak", "weak rate", "size"],
)
def test_a_law_is_forecast_a_doubling_beyond_in_both_parameters(power, law):
    known, wanted = grid(COUNTS, SIZES), grid([2, 64], [32])
    band = Surface(Runs(known, law(known)), power).at(wanted)
    assert band.middle == pytest.approx(law(wanted), rel=0.05)
    assert holds(band, law(wanted)).all()
    assert (band.high / band.low < 1.8).all()


def test_perfect_scaling_goes_on_but_not_with_certainty():
    known = grid([1, 2, 4, 8, 16, 32, 64])
    band = Surface(Runs(known, 1 / known.values[:, 0]), -1).at(grid([12, 1024]))
    assert band.middle == pytest.approx([1 / 12, 1 / 1024], rel=0.03)
    between, beyond = band.high / band.low
    assert between < 1.1 and beyond > 1.5


@pytest.mark.parametrize("noise", [0.02, 0.15])
def test_intervals_hold_what_measuring_would_give(noise):
    random, points, inside = np.random.default_rng(0), grid(COUNTS, SIZES), []
    for _ in range(12):
        times = strong(points)[:, None] * random.lognormal(0, noise, (len(points), 3))
        is_known = random.random(len(points)) < 0.5
        rows = np.repeat(np.flatnonzero(is_known), 3)
        band = Surface(Runs(points[rows], times[is_known].ravel()), -1).at(points[~is_known])
        inside += list(holds(band, times[~is_known].mean(axis=1)))
        assert np.median(band.high / band.low) < np.exp(5 * noise) + 0.05
    assert np.mean(inside) > 0.85


def test_a_ratio_is_surer_than_its_two_times():
    known = grid(COUNTS, SIZES)
    surface = Surface(Runs(known, strong(known)), -1)
    baselines, points = grid([1, 1], [256]), grid([1, 4], [256])
    ratio, time = surface.ratio(baselines, points), surface.at(points)
    assert (ratio.low[0], ratio.middle[0], ratio.high[0]) == (1, 1, 1)
    assert ratio.middle == pytest.approx(strong(baselines) / strong(points), rel=0.03)
    assert 1 < ratio.high[1] / ratio.low[1] < (time.high[1] / time.low[1]) ** 0.5


@pytest.mark.parametrize(
    ("known", "expected"),
    [
        ([(1, 1), (2, 1)], [False, False, False]),
        ([(1, 1), (2, 1), (4, 1)], [True, False, False]),
        ([(1, 1), (2, 2), (4, 4), (16, 16.1), (32, 32)], [False, True, False]),
        ([(1, 1), (2, 1), (1, 2), (2, 2)], [False, False, False]),
        ([(1, 1), (2, 1), (1, 2), (2, 2), (4, 1)], [True, True, True]),
    ],
)
def test_only_directions_that_were_varied_are_determined(known, expected):
    points = Points(np.array(known, float))
    wanted = Points(np.array([(8, 1), (8, 8), (1, 8)], float))
    assert list(Surface(Runs(points, strong(points)), -1).is_determined(wanted)) == expected


def test_a_constant_parameter_needs_no_points():
    assert [fewest_points(grid(COUNTS, sizes)) for sizes in ([7], SIZES)] == [3, 5]


def test_one_run_gives_wide_and_finite_numbers():
    band = Surface(Runs(grid([1], [1]), np.array([2.0])), -1).at(grid([1, 1e6], [4, 1e12]))
    assert (band.low > 0).all() and np.isfinite(band.high).all()
    assert (band.high / band.low > 10).all()


def test_an_unseen_node_boundary_widens_towards_slower():
    known, wanted = grid([1, 2, 4, 8], SIZES, per_node=8), grid([6, 16], [4], per_node=8)
    surface = Surface(Runs(known, strong(known)), -1)
    band = surface.at(wanted)
    assert list(surface.passes_a_node(wanted)) == [False, True]
    assert band.high[0] / band.middle[0] < 1.1
    assert band.high[1] / band.middle[1] > 2.5 and band.middle[1] / band.low[1] < 1.5
    speedup = surface.ratio(grid([1], [4], per_node=8), wanted[1:])
    assert speedup.middle / speedup.low > 2.5 and speedup.high / speedup.middle < 1.5


@pytest.mark.parametrize("across", [lambda t: 3 * t, lambda t: t + 4], ids=["factor", "added"])
def test_a_step_at_the_node_boundary_is_not_smeared(across):
    points = grid(COUNTS, SIZES, per_node=8)
    truth = np.where(points.nodes > 1, across(strong(points)), strong(points))
    is_known = np.log2(points.values).sum(axis=1) % 2 == 0
    surface = Surface(Runs(points, truth)[is_known], -1)
    assert surface.at(points).middle == pytest.approx(truth, rel=0.05)
    assert not surface.passes_a_node(points).any()


def test_a_run_that_was_stopped_is_only_a_lower_bound():
    points = grid(COUNTS, [4])
    is_last = points.values[:, 0] == 32

    def last_if_stopped_at(factor):
        times = np.where(is_last, factor, 1) * strong(points)
        surface = Surface(Runs(points, times, is_last), -1)
        return surface.at(points[is_last]), surface.next_run(points[is_last])[1]

    expected = strong(points[is_last])
    assert last_if_stopped_at(0.1)[0].middle == pytest.approx(expected, rel=0.1)
    band, most = last_if_stopped_at(5)
    assert band.low >= 5 * expected and band.high > 10 * expected and most > 10 * expected


def test_the_order_of_the_runs_changes_no_bit():
    random, points = np.random.default_rng(0), grid(COUNTS, SIZES)
    rows = random.integers(len(points), size=50)
    runs = Runs(points[rows], strong(points)[rows] * random.lognormal(0, 0.05, 50))
    first, second = (Surface(one, -1).at(points) for one in (runs, runs[random.permutation(50)]))
    assert first.high.tobytes() == second.high.tobytes()
