"""Whether a model is to be trusted."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from scalestudy.model.search import Array, floored, smape

MIN_POINTS = 5  # Extra-P's own rule, for each parameter
POOR_FIT = 0.2
TOO_STEEP = 2  # times what the other terms that fit the points predict
# Stricter than the 5% that may pass, since the model was picked from dozens for fitting well.
_LEVEL = 0.01


def is_noise(
    fitted: Array, measured: Array, lines: NDArray[np.intp], spent: int
) -> NDArray[np.bool_]:
    """By series, whether the model's trend along one parameter cannot be told from noise.

    `lines` numbers the points that differ only in it, and `spent` coefficients shape the trend.
    This is Student's test of the correlation between the model and the times within the lines, in
    logarithms, since noise is relative.
    """
    same_line = lines[:, None] == lines
    line_means = same_line / same_line.sum(axis=0)
    model, data = (
        logs - logs @ line_means for logs in np.log([floored(fitted), floored(measured)])
    )
    freedom = max(len(lines) - len(set(lines)) - spent, 1)
    critical = float(stdtrit(freedom, 1 - _LEVEL / 2))
    least = critical / np.sqrt(critical**2 + freedom)
    sizes = np.linalg.norm(model, axis=1) * np.linalg.norm(data, axis=1)
    follows = (model * data).sum(axis=1) > least * sizes
    # Times that differ many times over are no noise, even if no model follows them.
    is_level = smape(measured @ line_means, measured, axis=1) <= 2 * POOR_FIT
    return np.asarray((np.ptp(model, axis=1) > 1e-6) & ~follows & is_level)
