"""Whether a model is to be trusted."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from scalestudy.analysis.models.search import Array, floored, smape

MIN_POINTS = 5  # Extra-P's own rule, for each parameter
POOR_FIT = 0.2
TOO_STEEP = 2  # times what the other terms that fit the points predict
# Stricter than the 5% that may pass, since the model was picked from dozens for fitting well.
_LEVEL = 0.01


def statuses(fitted: Array, measured: Array, freedom: int) -> NDArray[np.str_]:
    """By series. `freedom` is the number of points less that of the coefficients."""
    model, data = np.log(floored(fitted)), np.log(floored(measured))
    varies = np.ptp(model, axis=1) > 1e-6
    # Student's test of the correlation between the model and the times. In logarithms, since
    # noise is relative.
    model, data = model - model.mean(axis=1)[:, None], data - data.mean(axis=1)[:, None]
    critical = float(stdtrit(max(freedom, 1), 1 - _LEVEL / 2))
    least = critical / np.sqrt(critical**2 + max(freedom, 1))
    sizes = np.linalg.norm(model, axis=1) * np.linalg.norm(data, axis=1)
    follows = (model * data).sum(axis=1) > least * sizes
    is_poor = smape(fitted, measured, axis=1) > POOR_FIT
    # Times that differ many times over are no noise, even if no model follows them.
    is_level = smape(measured.mean(axis=1)[:, None], measured, axis=1) <= 2 * POOR_FIT
    return np.select([varies & ~follows & is_level, is_poor], ["noise", "poor_fit"], "ok")
