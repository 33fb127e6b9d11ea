"""Each prior's NumPy density is that of its NumPyro distribution; defaults are invariant."""

import jax
import numpy as np
import pytest
from numpyro.infer.util import log_density
from scipy import stats
from simulate import grouped

from analysis import InputError, fit, priors
from analysis.multilevel import nuts
from analysis.multilevel.approximate.covariance import Layout
from analysis.multilevel.design import Design
from analysis.multilevel.model import sample_scale
from analysis.multilevel.specification import Specification


@pytest.mark.parametrize(
    "prior",
    [
        priors.Flat(), priors.HalfNormal(0.7, 3), priors.HalfT(3, 2), priors.Gamma(0.5, 0.2),
        priors.Wishart(3, 30.45), priors.Wishart(5, np.eye(3) + 0.4),
    ],
    ids=str,
)  # fmt: skip
def test_a_prior_on_a_covariance_is_the_same_in_numpy_and_numpyro(prior):
    design = Design("k ~ (x + w | g)", grouped(0), "poisson")
    model = Specification(design, priors.Prior(groups=prior))
    layout, (term,) = Layout(model), model.terms

    def sites(theta):
        return nuts.scale_sites(term, prior, layout.scales(theta[None])[0][:, :, :1])

    def free_entries(theta):
        own = {name: value[0, 0] for name, value in sites(theta).items()}
        if "precision_g" in own:
            return own["precision_g"][np.tril_indices(3)]
        return np.append(own["sd_g"], own["cor_g"][np.tril_indices(3, -1)])

    def by_numpyro(theta):
        slopes = [free_entries(theta + h) - free_entries(theta - h) for h in 1e-6 * np.eye(6)]
        values = {name: value[0] for name, value in sites(theta).items()}
        with jax.enable_x64():
            density = float(log_density(sample_scale, (term, prior), {}, values)[0])
        return density + np.linalg.slogdet(slopes)[1]

    thetas = np.random.default_rng(0).normal(0, 0.6, (4, 6))
    gaps = layout.log_prior(thetas) - [by_numpyro(theta) for theta in thetas]
    assert np.ptp(gaps) < 1e-5


@pytest.mark.parametrize(
    ("prior", "scipy"),
    [
        (priors.Normal(1, 2), stats.norm(1, 2).logpdf),
        (priors.StudentT(3, 1, 2), stats.t(3, 1, 2).logpdf),
        (priors.HalfNormal(2), stats.halfnorm(0, 2).logpdf),
        (priors.HalfT(4, 2), stats.t(4, 0, 2).logpdf),
        (priors.Gamma(2, 3), lambda sd: stats.gamma(2, 0, 1 / 3).logpdf(sd**-2) - 3 * np.log(sd)),
    ],
)
def test_densities_match_scipy_up_to_a_constant(prior, scipy):
    at = np.array([0.3, 1, 4])
    assert np.ptp(prior.log_density(at) - scipy(at)) < 1e-10
    assert np.ptp(prior.distribution().log_prob(at) - scipy(at)) < 1e-4


def test_units_origin_and_baseline_do_not_move_the_default_posterior():
    frame = grouped(5, groups=15).assign(kind=lambda d: np.array(list("aaabbc"))[d.index % 6])
    frame = frame.assign(k=frame.k.mask(frame.kind == "c", 0))  # so that the prior matters
    changed = frame.assign(
        x=2000 + frame.x / 1e3, kind=frame.kind.map({"a": "z", "b": "y", "c": "x"})
    )
    options = {"family": "binomial", "trials": "n", "method": "laplace", "draws": 20_000}
    first, second = (
        fit("k ~ x * w + kind + (1 | g)", data, **options).simulate(of="linear", draws=5000)
        for data in (frame, changed)
    )
    gaps = np.median(first, 0) - np.median(second, 0)
    assert np.abs(gaps / first.std(0)).max() < 0.08


def test_each_factor_can_have_its_own_prior():
    frame = grouped(0, groups=20).assign(h=lambda d: d.g // 4)
    prior = priors.Prior(groups={"h": priors.HalfNormal(0.01)})
    found = fit("y ~ x + (1 | g) + (1 | h)", frame, prior=prior, method="laplace").summary()
    assert found.estimate["sd(Intercept | h)"] == pytest.approx(0.01 * np.sqrt(2 / np.pi), rel=0.05)
    assert found.estimate["sd(Intercept | g)"] > 0.3


def test_an_elicited_wishart_puts_the_stated_share_of_odds_in_range():
    prior, rng = priors.Wishart.from_odds(4, terms=3, coverage=0.8, df=3), np.random.default_rng(0)
    precision = stats.wishart.rvs(prior.df, prior.scale * np.eye(3), 40_000, random_state=rng)
    effects = rng.normal(0, np.sqrt(np.linalg.inv(precision)[:, 1, 1]))
    assert (np.abs(effects) < np.log(4)).mean() == pytest.approx(0.8, abs=0.008)


def test_text_names_the_same_priors():
    assert priors.parse("Half-T(3, 0.5)").groups == priors.HalfT(3, 0.5)
    assert priors.parse("odds(10)", terms=3).groups.scale == pytest.approx(30.451, abs=1e-3)
    assert priors.parse("odds(10)").groups.rate == pytest.approx(0.01642, abs=1e-5)


@pytest.mark.parametrize(
    ("prior", "message"),
    [
        ("halfnormal(1)", "Did you mean 'half-normal"),
        ("half-normal(-1)", "must be positive"),
        ("gamma(nan, 1)", "must be positive"),
        ("odds(0.5)", "odds > 1"),
        (priors.Wishart(0.5, 1), "df above 1"),
        (priors.Wishart(3, np.eye(3)), "2 by 2"),
        (priors.Prior(priors.Normal([0, 0, 0], 1)), "1 or 2 finite means"),
        (3.0, "is not a prior"),
    ],
)
def test_a_bad_prior_is_named(prior, message):
    with pytest.raises(InputError, match=message):
        fit("y ~ x + (x | g)", grouped(0), prior=prior, method="laplace")


def test_the_prior_is_printed_with_the_fit():
    frame = grouped(0)
    assert f"group SDs: half-t(3, {frame.y.std(ddof=0):.4g})" in repr(
        fit("y ~ x + (1 | g)", frame, method="laplace")
    )
