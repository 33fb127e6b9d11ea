"""The hybrid designs against brute force, and by simulation for bias and coverage."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from marks import mark_long
from scipy import optimize, special, stats

from analysis import ecological
from analysis.ecological import WITHIN, Areas, covariates, planning, result
from analysis.ecological.combined import Evidence, sampled_share
from analysis.ecological.regression import PRIOR_SD
from analysis.errors import InputError

REPLICATES = 600


def world(rng, areas=30, people=20_000, beta=1.0, confounding=-2.0, spread=0.0, replicates=()):
    """Baselines fall as the share exposed rises, so the totals alone give the wrong sign."""
    share = np.linspace(0.1, 0.7, areas)
    exposed = np.round(people * share).astype(int)
    groups = np.stack([people - exposed, exposed], -1)
    alpha, betas = -1.5 + confounding * share, rng.normal(beta, spread, (*replicates, areas))
    cases = rng.binomial(groups, special.expit(np.stack([alpha + 0 * betas, alpha + betas], -1)))
    return np.stack([groups - cases, cases], -1)


def check(found, truth, bias=0.03, coverage=(0.92, 0.985)):
    assert np.mean(found.estimate - truth) == pytest.approx(0, abs=bias)
    assert coverage[0] < ((found.lower < truth) & (truth < found.upper)).mean() < coverage[1]


def test_the_unweighted_estimate_maximises_the_chance_of_a_case_control_sample_given_the_totals():
    everyone = np.array([[[24, 6], [14, 6]], [[9, 3], [20, 15]], [[30, 2], [3, 4]]])
    records = np.array([[[4, 2], [1, 3]], [[2, 0], [3, 5]], [[4, 1], [0, 2]]])

    def log_posterior(beta):
        total = stats.norm.logpdf(beta, 0, PRIOR_SD)
        for table, seen in zip(everyone, records, strict=True):
            n, m1, y, k = table.sum(), table[1].sum(), table[:, 1].sum(), np.arange(20)
            cases = stats.hypergeom.pmf(seen[1, 1], y, k, seen[:, 1].sum())
            controls = stats.hypergeom.pmf(seen[1, 0], n - y, m1 - k, seen[:, 0].sum())
            hidden = stats.nchypergeom_fisher.pmf(k, n, m1, y, np.exp(beta))
            total += np.log(np.nansum(hidden * cases * controls))
        return total

    best = optimize.minimize_scalar(lambda b: -log_posterior(b), bounds=(-3, 5)).x
    curvature = -np.diff([log_posterior(best + h) for h in (-0.01, 0, 0.01)], 2)[0] / 1e-4
    found = Evidence(Areas.of(everyone), records)
    assert found.unweighted == pytest.approx(best, abs=1e-4)
    assert found.information == pytest.approx(curvature, rel=2e-3)


@pytest.mark.parametrize("rates", [[1e-4, 1e-4], [1e-5, 3e-4], [[2e-5], [4e-4]]])
def test_an_areas_score_averages_its_sampled_share_of_what_the_odds_ratio_misses(rates):
    everyone = np.array([[[9e6, 2e5], [1e6, 3e5]], [[4e6, 9e5], [3e6, 8e5]]])
    fractions = np.broadcast_to(rates, everyone.shape)
    scores, tables, _ = Evidence(Areas.of(everyone), everyone * fractions).at(np.array(1.0))
    missed = everyone[:, 1, 1] - tables[:, 1, 1]
    assert scores == pytest.approx(sampled_share(tables, fractions) * missed, rel=1e-3)


def census_samples(everyone, design, size, by_area, rng, replicates):
    """With more lists than records, the labels decide which lists get one, so they are shuffled."""
    batches = [
        ecological.draw(
            everyone.records,
            design,
            size,
            rng,
            strata=rng.permutation(len(everyone.names)) if by_area else None,
            replicates=replicates // 10,
        )
        for _ in range(10)
    ]
    return np.concatenate(batches)


@pytest.mark.parametrize("by_area", [False, True])
@pytest.mark.parametrize("design", planning.DESIGNS)
@pytest.mark.parametrize(
    "census",
    ["1930-foreign-born", "1930-black", mark_long("1910-black")],
)
def test_every_quantity_is_covered_on_the_censuses_with_no_design_given(census, design, by_area):
    everyone, rng = ecological.census(census), np.random.default_rng(14)
    for size in (500, 2000, 20_000):
        records = census_samples(everyone, design, size, by_area, rng, 400)
        found = ecological.hybrid(everyone.areas, records)
        for name, truth in everyone.truth().items():
            assert found[name].against(truth).coverage >= 0.9, (name, size)


def test_ten_of_each_group_from_every_state_give_the_national_risk():
    everyone, rng = ecological.census("1930-foreign-born"), np.random.default_rng(15)
    records = census_samples(everyone, "by-exposure", 980, True, rng, 400)
    scores = ecological.hybrid(everyone.areas, records)["risk_exposed"].against(0.0987)
    assert abs(scores.bias) < 0.01 and scores.coverage > 0.9


@pytest.mark.parametrize("census", ["1930-foreign-born", "1930-black"])
def test_a_random_sample_keeps_the_precision_of_maximum_likelihood(census):
    everyone, rng = ecological.census(census), np.random.default_rng(16)
    records = ecological.draw(everyone.records, "random", 2000, rng, replicates=400)
    best = Evidence(everyone.areas, records)
    unstated, stated = (
        ecological.hybrid(everyone.areas, records, design=design)[WITHIN]
        for design in (None, "random")
    )
    assert unstated.estimate.std() < 1.03 * best.unweighted.std()
    assert stated.sd.mean() < unstated.sd.mean() < 1.06 * (best.information**-0.5).mean()
    assert stated.against(everyone.truth()[WITHIN]).coverage > 0.93


@pytest.mark.parametrize("design", planning.DESIGNS)
@pytest.mark.parametrize("baseline", [-6, -1])
def test_uneven_quotas_are_covered_where_large_areas_have_larger_odds_ratios(design, baseline):
    rng, size = np.random.default_rng(17), np.geomspace(1e4, 1e6, 40)
    groups = (size[:, None] * rng.dirichlet([5, 2], 40)).astype(int) + 1
    log_odds = baseline + np.outer(np.linspace(0, 2, 40) + rng.normal(0, 0.4, 40), [0, 1])
    cases = rng.binomial(groups, special.expit(log_odds))
    everyone = np.stack([groups - cases, cases], -1)
    quotas = zip(everyone[:, None], rng.integers(10, 300, 40), strict=True)
    parts = [ecological.draw(one, design, n, rng, replicates=400) for one, n in quotas]
    found = ecological.hybrid(Areas.of(everyone), np.concatenate(parts, 1))
    for name, truth in result.overall(everyone).items():
        assert found[name].against(truth).coverage > 0.9


def test_a_replicate_gets_the_answer_that_it_would_get_alone():
    everyone, rng = ecological.census("1930-black"), np.random.default_rng(18)
    records = np.array([ecological.draw(everyone.records, d, 300, rng) for d in planning.DESIGNS])
    together = np.transpose(ecological.hybrid(everyone.areas, records)[WITHIN])
    apart = [ecological.hybrid(everyone.areas, each)[WITHIN] for each in records]
    assert together == pytest.approx(np.array(apart), abs=1e-4)


def test_a_design_that_the_records_contradict_is_refused():
    everyone = ecological.census("1930-black")
    records = ecological.draw(everyone.records, "case-control", 500, np.random.default_rng(19))
    with pytest.raises(InputError, match="look like a case-control sample, not a random one"):
        ecological.hybrid(everyone.areas, records, design="random")
    with pytest.raises(InputError, match="Did you mean 'case-control'"):
        ecological.hybrid(everyone.areas, records, design="case_control")


def test_a_complete_census_gives_the_true_risks_and_the_conditional_odds_ratio():
    table = np.array([[[300, 100], [150, 140]]])
    exact = np.log(stats.contingency.odds_ratio(table[0]).statistic)
    found = ecological.hybrid(Areas.of(table), table)
    assert found[WITHIN].estimate == pytest.approx(exact, abs=2e-3)
    assert ecological.sample_alone(table)[WITHIN].estimate == pytest.approx(exact, abs=2e-3)
    assert found["risk_exposed"].estimate == pytest.approx(140 / 290, abs=1e-3)


@pytest.mark.parametrize("design", planning.DESIGNS)
def test_hybrid_finds_the_truth_where_the_totals_have_the_wrong_sign(design):
    rng = np.random.default_rng(1)
    everyone = world(rng)
    areas = Areas.of(everyone)
    assert ecological.goodman(areas)["risk_difference"].upper < 0
    records = ecological.draw(everyone, design, 1000, rng, replicates=REPLICATES)
    found, truth = ecological.hybrid(areas, records), result.overall(everyone)
    check(found[WITHIN], 1.0)
    check(ecological.sample_alone(records)[WITHIN], 1.0, bias=0.04)
    check(found["log_odds_ratio"], truth["log_odds_ratio"])
    check(found["risk_exposed"], truth["risk_exposed"], bias=0.002)
    assert ecological.hybrid(areas, records[0], baselines="common")[WITHIN].upper < 0


def test_hybrid_is_unbiased_in_many_tiny_areas_that_are_heavily_sampled():
    rng = np.random.default_rng(2)
    worlds = world(rng, areas=150, people=10, replicates=(400,))
    records = rng.binomial(worlds, [0.2, 0.7])
    check(ecological.hybrid(Areas.of(worlds), records)[WITHIN], 1.0)


def test_one_baseline_is_honest_and_precise_when_it_is_true():
    rng = np.random.default_rng(3)
    worlds = world(rng, confounding=0, replicates=(REPLICATES,))
    found = ecological.hybrid(Areas.of(worlds), rng.binomial(worlds, 0.001), baselines="common")
    check(found[WITHIN], 1.0, bias=0.003)
    assert found[WITHIN].sd.mean() < 0.03


def test_intervals_allow_for_unvisited_areas_with_other_odds_ratios():
    rng = np.random.default_rng(4)
    worlds = world(rng, areas=60, spread=0.6, replicates=(REPLICATES,))
    is_visited = rng.permuted(np.tile(np.arange(60) < 10, (REPLICATES, 1)), axis=1)
    records = rng.binomial(worlds, 0.03 * is_visited[..., None, None])
    truth = ecological.sample_alone(worlds)[WITHIN].estimate
    check(ecological.hybrid(Areas.of(worlds), records)[WITHIN], truth, coverage=(0.9, 0.985))
    naive = ecological.sample_alone(records)[WITHIN]
    assert ((naive.lower < truth) & (truth < naive.upper)).mean() < 0.7


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.sampled_from([20, 300, 10**6]))
def test_relabelling_changes_nothing_but_the_sign_and_estimates_respect_the_bounds(seed, people):
    rng = np.random.default_rng(seed)
    everyone = world(rng, areas=8, people=people, confounding=1)
    records, order = ecological.draw(everyone, "random", 60, rng), rng.permutation(8)

    def fit(change):
        return ecological.hybrid(Areas.of(change(everyone)), change(records))

    found, limits = fit(lambda t: t), ecological.bounds(Areas.of(everyone))
    assert fit(lambda t: t[order])[WITHIN] == pytest.approx(found[WITHIN])
    for flipped in (fit(lambda t: t[:, ::-1]), fit(lambda t: t[:, :, ::-1])):
        assert -flipped[WITHIN].lower == pytest.approx(found[WITHIN].upper, abs=1e-3)
    for name, limit in limits.items():
        assert limit.lower - 1e-9 <= found[name].lower <= found[name].upper <= limit.upper + 1e-9


def test_records_from_one_area_are_refused():
    everyone = world(np.random.default_rng(5))
    with pytest.raises(InputError, match="at least two areas"):
        ecological.hybrid(Areas.of(everyone), everyone * (np.arange(30) == 3)[:, None, None])


@pytest.mark.parametrize(("method", "confounding"), [("weighted", -2), ("pseudo", 0)])
def test_two_phase_has_honest_intervals(method, confounding):
    rng, strata = np.random.default_rng(6), np.arange(30) // 8
    everyone = world(rng, confounding=confounding)
    records = ecological.draw(everyone, "case-control", 800, rng, strata=strata, replicates=1500)
    found = ecological.two_phase(Areas.of(everyone), records, strata, method=method)
    for name, truth in result.overall(everyone).items():
        check(found[name], truth, bias=0.02 * truth, coverage=(0.93, 0.97))
        assert found[name].sd.mean() == pytest.approx(found[name].estimate.std(), rel=0.07)


@pytest.mark.parametrize("method", ["weighted", "pseudo"])
def test_two_phase_of_everyone_is_the_ordinary_two_by_two_table(method):
    everyone = world(np.random.default_rng(7), areas=4, people=2000)
    found = ecological.two_phase(Areas.of(everyone), everyone, method=method)["log_odds_ratio"]
    assert found.estimate == pytest.approx(result.overall(everyone)["log_odds_ratio"], abs=1e-3)
    assert found.sd == pytest.approx(np.sqrt((1 / everyone.sum(0)).sum()), rel=1e-3)


def test_two_phase_names_a_stratum_without_cases():
    everyone = world(np.random.default_rng(8), areas=2)
    with pytest.raises(InputError, match="Stratum 'south' has no sampled case"):
        records = np.array([[[1, 1], [1, 1]], [[2, 0], [2, 0]]])
        ecological.two_phase(Areas.of(everyone), records, ["north", "south"])


def residents(rng):
    area = rng.permutation(np.arange(12).repeat(rng.integers(80, 200, 12)))
    people = pd.DataFrame({"area": area, "x": rng.normal(area / 6), "z": rng.random(12)[area]})
    people["z"] = rng.binomial(1, people.z)
    cases = rng.poisson(np.exp(-3 + 0.5 * people.x + 0.4 * people.z))
    totals = pd.DataFrame({"people": np.bincount(area), "cases": np.bincount(area, cases)})
    return totals.rename_axis("area").reset_index(), people


def test_covariates_of_everyone_give_the_aggregated_poisson_maximum_in_any_units():
    totals, people = residents(np.random.default_rng(9))

    def misfit(b):
        means = np.bincount(people.area, np.exp(b[0] + b[1] * people.x + b[2] * people.z))
        return -stats.poisson.logpmf(totals.cases, means).sum()

    best = optimize.minimize(misfit, [-3, 0, 0], tol=1e-9).x
    found = ecological.covariate_samples(totals, people, ["x", "z"]).summary()
    assert found.estimate.values == pytest.approx(best, abs=1e-4)
    other = ecological.covariate_samples(totals, people.assign(x=1e6 * people.x + 2e9), ["x", "z"])
    assert 1e6 * np.array(other["x"]) == pytest.approx(found.loc["x"].values, rel=1e-4)


def test_covariate_samples_remove_a_confounder_that_varies_within_areas():
    rng, areas, each = np.random.default_rng(10), 50, 40
    centre, share = np.linspace(0, 2, areas), rng.uniform(0.1, 0.9, areas)
    # Given z, x is normal with mean centre + z, so the rate has a closed form.
    rate = np.exp(-5 + 0.4 * centre + 0.4**2 / 2) * (1 - share + share * np.exp(0.4 + 0.7))
    z = rng.binomial(1, share.repeat(each), (300, areas * each))
    x = np.stack([np.ones_like(z), rng.normal(centre.repeat(each) + z), z], -1)
    people = np.full(areas, 50_000)
    cases = rng.poisson(people * rate, (300, areas))
    b, covariance, freedom = covariates.estimate(cases, people, x, np.full(areas, each))
    for j, truth in ((1, 0.4), (2, 0.7)):
        found = result.wald(b[:, j], covariance[:, j, j], result.multiplier(0.95, freedom))
        check(found, truth, bias=0.03 * truth, coverage=(0.91, 0.99))


def test_covariates_that_the_areas_cannot_separate_are_refused():
    totals, people = residents(np.random.default_rng(11))
    with pytest.raises(InputError, match="cannot tell their effects apart"):
        ecological.covariate_samples(totals, people.assign(z=2 * people.x), ["x", "z"])
    with pytest.raises(InputError, match=r"fewer than two people sampled in row 4"):
        ecological.covariate_samples(totals, people[people.area != 4], ["x"])


@pytest.mark.parametrize("design", planning.DESIGNS)
def test_the_planned_sample_size_gives_the_planned_precision(design):
    rng = np.random.default_rng(12)
    everyone = world(rng)
    size = int(ecological.sample_size(Areas.of(everyone), 1.0, factor=1.3)[design])
    records = ecological.draw(everyone, design, size, rng, replicates=1000)
    assert (records.sum((1, 2, 3)) == size).all()
    assert records.mean(0).sum(0) == pytest.approx(
        planning.expected_records(everyone, design, size).sum(0), rel=0.02
    )
    spread = ecological.hybrid(Areas.of(everyone), records)[WITHIN].estimate.std()
    assert 1.96 * spread == pytest.approx(np.log(1.3), rel=0.08)


def test_a_precision_that_a_census_would_not_reach_needs_an_infinite_sample():
    village = Areas.of(world(np.random.default_rng(13), areas=3, people=30))
    assert np.isinf(ecological.sample_size(village, factor=1.1)).all()


@pytest.mark.parametrize(("size", "most"), [(1, 4), (4, 4), (7, 3), (9, 9)])
def test_the_best_subsample_is_the_best_of_all_by_generalised_least_squares(size, most):
    areas = Areas(np.array([4, 2, 3]), np.array([1, 3, 2]), np.ones(3), pd.RangeIndex(3))

    def information(i, unexposed, exposed):
        d = np.repeat([0, 1], [unexposed, exposed]) - areas.share[i]
        return d @ np.linalg.pinv(np.eye(len(d)) - 1 / areas.people[i], 1e-9) @ d

    options = [
        [(a + b, information(i, a, b)) for a, b in product(range(m0 + 1), range(m1 + 1))]
        for i, (m0, m1) in enumerate(zip(areas.unexposed, areas.exposed, strict=True))
    ]
    plans = np.array(list(product(*options)))
    allowed = (plans[..., 0].sum(1) == size) & (plans[..., 0].max(1) <= most)
    best = ecological.best_subsample(areas, size, most)
    assert best.to_numpy().sum() == size
    achieved = sum(information(*row) for row in best.itertuples())
    assert achieved == pytest.approx(plans[allowed, :, 1].sum(1).max())


def test_the_true_design_is_not_refused_when_only_some_tiny_areas_are_visited():
    rng = np.random.default_rng(20)
    everyone = world(rng, areas=400, people=8, confounding=1)
    records = np.zeros((40, *everyone.shape))
    records[:, :100] = ecological.draw(
        everyone[:100], "case-control", 200, rng, strata=np.arange(100), replicates=40
    )
    found = ecological.hybrid(Areas.of(everyone), records, design="case-control")[WITHIN]
    assert found.against(1.0).coverage > 0.85
