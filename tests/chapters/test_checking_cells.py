"""The cells of `checking`, against quadrature that has no imputed readings and no smoothing."""

from types import SimpleNamespace

import arviz_stats
import in_view
import numpy as np
import pytest
from arviz_base import from_dict
from marks import mark_long
from scipy import stats
from scipy.special import logsumexp

pytestmark = pytest.mark.book

NAMES = ["gamma0", "gamma1", "beta", "sigma_alpha", "sigma_y", "nu"]
ETA = np.linspace(-4.5, 4.5, 25)


@pytest.fixture(scope="module")
def cells():
    return SimpleNamespace(**in_view.run("checking"))


def integrate(cells, point, censored):
    """The log posterior at one point, and each home's two leave-one-out log likelihoods."""
    gamma0, gamma1, beta, sigma_alpha, sigma_y, *nu = point
    line = gamma0 + gamma1 * cells.u[cells.county] + beta * cells.x
    z = (np.where(cells.zero, np.log(0.05), cells.y) - line - sigma_alpha * ETA[:, None]) / sigma_y
    shape = stats.t if nu else stats.norm
    recorded = shape.logpdf(z, *nu) - np.log(sigma_y)
    fitted = recorded.copy()
    recorded[:, cells.zero] = shape.logcdf(z[:, cells.zero], *nu)
    as_tenth = shape.logpdf(z[:, cells.zero] + np.log(2) / sigma_y, *nu) - np.log(sigma_y)
    fitted[:, cells.zero] = recorded[:, cells.zero] if censored else as_tenth

    joint = fitted @ np.eye(len(cells.u))[cells.county] + stats.norm.logpdf(ETA)[:, None]
    others = joint[:, cells.county] - fitted
    others -= logsumexp(others, axis=0)
    prior = stats.norm.logpdf(point[:5], 0, [2, 2, 2, 1, 1]).sum()
    prior += stats.gamma.logpdf(nu, 2, scale=10).sum()
    return (
        prior + logsumexp(joint, axis=0).sum(),
        logsumexp(others + fitted, axis=0),
        logsumexp(others + recorded, axis=0),
    )


@pytest.mark.parametrize("model", ["Normal", mark_long("Student t"), "Censored t"])
def test_each_posterior_and_its_score_match_quadrature(cells, model):
    sites = cells.fits[model]
    draws = np.column_stack([sites[name] for name in NAMES if name in sites])
    proposal = stats.multivariate_t(draws.mean(0), 1.2 * np.cov(draws.T), df=6)
    points = proposal.rvs(2500, random_state=0)
    points = points[(points[:, 3:] > 0).all(1)]
    found = [integrate(cells, point, model == "Censored t") for point in points]
    log_posterior, fitted, recorded = map(np.array, zip(*found, strict=True))
    log_weights = log_posterior - proposal.logpdf(points)

    mean = np.average(points, 0, np.exp(log_weights - log_weights.max()))
    assert (np.abs(draws.mean(0) - mean) < 0.2 * draws.std(0)).all()

    without = log_weights[:, None] - fitted
    elpd = logsumexp(without + recorded, axis=0) - logsumexp(without, axis=0)
    assert cells.scores[model].elpd.to_numpy() == pytest.approx(elpd, abs=0.3)
    assert cells.scores[model].elpd.sum() == pytest.approx(elpd.sum(), abs=1.5)


def test_positive_readings_are_scored_as_arviz_scores_them(cells):
    sites = cells.fits["Student t"]
    pointwise = cells.readings(sites).logpdf(cells.y).reshape(4, -1, len(cells.y))
    tree = from_dict(
        {"posterior": {"nu": sites["nu"].reshape(4, -1)}, "log_likelihood": {"y": pointwise}}
    )
    theirs = arviz_stats.loo(tree, pointwise=True).elpd_i.to_numpy()
    ours = cells.scores["Student t"].elpd.to_numpy()
    assert ours[~cells.zero] == pytest.approx(theirs[~cells.zero], abs=0.02)


def test_minnesotas_tails_are_too_heavy_for_the_normal_and_not_for_the_t(cells):
    kurtosis = cells.features(cells.surveys)["Excess kurtosis"]
    assert abs(kurtosis.median()) < 0.1
    assert cells.observed["Excess kurtosis"] > kurtosis.quantile(0.99)
    repaired = cells.replicated["Censored t"]["Excess kurtosis"]
    assert 0.1 < (repaired > cells.observed["Excess kurtosis"]).mean() < 0.9
