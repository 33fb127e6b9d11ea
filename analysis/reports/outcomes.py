"""The little that a report must know of each family, so that one path serves them all."""

import numpy as np
import pandas as pd
from numpy import ndarray

from analysis.multilevel import Fit


def is_count(model: Fit) -> bool:
    return model.family in ("poisson", "negative-binomial")


def has_posterior(model: Fit) -> bool:
    return model.method in ("laplace", "nuts")


def exposure(model: Fit) -> pd.Series:
    """What each row's outcome is out of: its trials, or a count's exp(offset), or 1."""
    seen = model.observed
    return np.exp(seen.offset) if is_count(model) else seen.trials


def without_groups(model: Fit) -> ndarray:
    """Each row's expected outcome if every group effect were zero."""
    x, seen = model.fixed_columns, model.observed
    linear = x @ model.summary().estimate[x.columns] + seen.offset
    return seen.trials.to_numpy() * model.design.family.mean(linear.to_numpy())


def row_variance(model: Fit, parameters: pd.DataFrame) -> ndarray:
    """The variance that chance adds to a row, on the scale of the linear predictor.

    For a yes or no it is the logistic distribution's. For a count it is that of a lognormal with
    the same coefficient of variation as a count at the data's mean.
    """
    own = parameters.iloc[:, model.fixed_columns.shape[1]].to_numpy()  # sigma or shape, if any
    if model.family == "normal":
        return own**2
    if model.family == "binomial":
        return np.full(len(own), np.pi**2 / 3)
    shape = own if model.family == "negative-binomial" else np.full(len(own), np.inf)
    return np.log1p(1 / model.observed.outcome.mean() + 1 / shape)
