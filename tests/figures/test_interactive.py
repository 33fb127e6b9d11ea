"""The interactive figures in a browser, on a phone's screen, worked by keyboard alone."""

import re
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import trapezoid

from analysis import datasets, decisions
from analysis.book import source
from analysis.book.plain import Plain
from analysis.figures import decisions as decision_figures
from analysis.figures import interactive, priors
from analysis.priors import Gamma

# Of a label's own letters, from its chart's left edge. Firefox pads a bounding box.
ENDS = """text => {
  const last = text.getNumberOfChars() - 1;
  const ends = [text.getStartPositionOfChar(0), text.getEndPositionOfChar(last)];
  const edge = text.closest("svg").getBoundingClientRect().x;
  return ends.map(end => end.matrixTransform(text.getScreenCTM()).x - edge);
}"""
MARKUP = "</script><b>`x`</b> {{< meta title >}} @fig-x"
COUNTIES = pd.DataFrame(
    {"state": ["East", "East", "West"], "county": ["Ash", "Birch", MARKUP], "homes": [9, 0, 2]},
    pd.Index([1, 2, 3], name="fips"),
)
BELIEF = pd.DataFrame(
    {"gm": [0.5, 3.5, 2.0, 9.0, 1.5, 2.5], "gsd": 2.3},
    pd.MultiIndex.from_product([COUNTIES.index, [0, 1]], names=["fips", "basement"]),
)
COSTS = decisions.Costs()
LOSSES = decisions.expected_losses(BELIEF.gm, BELIEF.gsd, COSTS).set_axis(BELIEF.index)
ADVICE = BELIEF.assign(**LOSSES, best=LOSSES.idxmin(axis=1), cutoff=4.0)
ADVICE["test_above"], ADVICE["fix_above"] = decisions.when_to_test(BELIEF.gsd, COSTS)
SURVEY = SimpleNamespace(no_uranium=pd.DataFrame({"state": ["East"], "county": ["Cedar"]}))


@pytest.fixture(scope="module")
def path():
    counties = datasets.radon("MN").groupby("county").log_radon
    homes = counties.size().clip(upper=88)  # which puts the tick of 100 at the axis's end
    sds = [0, 0.1, 0.3, 1, np.inf]
    weights = pd.DataFrame([1 - 1 / (1 + homes * sd**2 / 0.6) for sd in sds], sds)
    intercepts = 1.2 + weights * (counties.mean() - 1.2)
    return SimpleNamespace(intercepts=intercepts, weights=weights, homes=homes, best=0.3)


@pytest.fixture(scope="module")
def blocks(path):
    return {
        "county": decision_figures.county_picker(SURVEY, COUNTIES, ADVICE, 4.0),
        "pooling": interactive.pooling_slider(path),
        "odds": priors.odds_slider(10, 0.95),
    }


@pytest.fixture
def show(either, blocks):
    page, problems = either.new_page(viewport={"width": 375, "height": 800}, offline=True), []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda message: problems.append(message.text))
    page.on("request", lambda request: problems.append(request.url))

    def show(*names):
        html = (blocks[name].removeprefix("```{=html}").removesuffix("```") for name in names)
        page.set_content(f'<!doctype html><body style="margin:25px">{"".join(html)}')
        return page

    yield show
    page.close()
    assert not problems


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
    return page.get_by_role("status").inner_text()


def test_the_county_picker_shows_each_action(show):
    page = show("county")
    assert "Ash, basement" in press(page) and "test, and fix if" in press(page)
    assert f"Test: ${ADVICE.test[1, 1]:,.0f} (best)" in page.locator(".charts").text_content()
    dot = page.locator("circle").bounding_box()["x"]
    said = press(page, "Tab", "Tab", "ArrowDown")
    assert "Birch" in said and "9.0 pCi/L" in said and "loss: fix." in said
    assert page.locator("circle").bounding_box()["x"] > dot
    said = press(page, "ArrowUp", "Tab", "ArrowUp")
    assert "Ash, above the basement" in said and "do nothing" in said
    assert "0.10 to 2.6" in said and "not health advice" in said
    assert "a test pays if the prediction is between 1.0 and 6.3" in said


def test_a_new_state_brings_its_own_counties_and_names_stay_text(show, blocks):
    page = show("county")
    assert MARKUP in press(page, "Tab", "Tab", "ArrowDown", "Shift+Tab", "ArrowDown")
    assert page.get_by_label("County", exact=True).locator("option").all_inner_texts() == [MARKUP]
    assert not any(active in blocks["county"] for active in ("{{", "@fig", "`x`"))


def test_the_picker_says_which_counties_it_leaves_out_and_why(show):
    page = show("county")
    assert "uranium value and has none: Cedar." in page.locator(".left-out").inner_text()
    page.get_by_label("State", exact=True).select_option("West")
    assert page.locator(".left-out").inner_text() == ""


def test_back_returns_to_the_same_state(chromium, blocks, tmp_path):
    """Playwright loses a page that Firefox brings back from its cache."""
    html = (block.removeprefix("```{=html}").removesuffix("```") for block in blocks.values())
    (tmp_path / "figures.html").write_text('<meta charset="utf-8">' + "".join(html), "utf-8")
    (tmp_path / "next.html").write_text("The next page")
    page = chromium.new_page()

    def state():
        values = page.locator("select, input").evaluate_all("all => all.map(c => c.value)")
        return values, page.locator("label, [role=status]").all_inner_texts()

    page.goto((tmp_path / "figures.html").as_uri())
    at_first = state()
    page.get_by_label("State", exact=True).select_option("West")
    page.get_by_label("Floor", exact=True).select_option(index=0)
    for slider in page.get_by_role("slider").all():
        slider.press("Home")
    as_left = state()
    page.goto((tmp_path / "next.html").as_uri())
    page.go_back()
    assert state() == as_left != at_first
    page.close()


def test_a_word_that_a_search_marks_stays_in_the_labels(show):
    page = show("pooling")
    label = page.locator("text", has_text="Homes measured")
    label.evaluate("text => text.append(document.createElement('mark'))")
    assert page.locator("mark").count() == 0 and label.count() == 1


def test_the_slider_runs_from_complete_pooling_to_none(show, path):
    page = show("pooling")
    slider = page.get_by_role("slider", name="SD between counties")

    def heights():
        return page.locator(".pooled").evaluate_all("all => all.map(c => c.cy.baseVal.value)")

    assert slider.get_attribute("aria-valuetext") == f"{path.best:.2f}, the estimate"
    assert np.corrcoef(heights(), path.intercepts.loc[path.best])[0, 1] < -0.999
    spread = np.std(heights())
    press(page, "Tab", "ArrowRight")
    assert np.std(heights()) > spread
    assert "data 0% of the weight" in press(page, "Home")
    assert len(heights()) == 85 and np.ptp(heights()) == 0
    assert "data 100% of the weight" in press(page, "End")
    assert slider.get_attribute("aria-valuetext") == "infinite, no pooling"
    assert np.corrcoef(heights(), path.intercepts.iloc[-1])[0, 1] < -0.999


def test_the_odds_sliders_give_the_prior(show):
    page = show("odds")
    assert "Gamma(0.5, 0.0164)" in press(page) and "0.0808 and 5.78" in press(page)
    band, curve = page.locator("rect").first.bounding_box(), page.locator("polyline").last
    points = curve.get_attribute("points")
    assert "Gamma(0.5, 0.0657)" in press(page, "Tab", "End")  # twice the log, four times the rate
    assert page.locator("rect").first.bounding_box()["width"] == pytest.approx(
        2 * band["width"], 0.01
    )
    assert curve.get_attribute("points") != points
    # Half of a Cauchy lies within its scale, so the rate is log(100)² / 2.
    assert "Gamma(0.5, 10.6)" in press(page, "Tab", "Home")


def test_all_three_share_a_narrow_page_and_are_labelled(show):
    page = show("county", "pooling", "odds")
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    assert page.get_by_role("status").count() == 3
    controls = page.locator("select, input").evaluate_all("all => all.map(c => c.labels.length)")
    assert controls == [1] * 6
    assert page.get_by_role("img").count() == page.locator("svg[aria-label]").count() == 5
    for chart in page.get_by_role("img").all():
        width = chart.bounding_box()["width"]
        for label in chart.locator("text").all():
            left, right = label.evaluate(ENDS)
            assert -1 <= left < right <= width + 1, label.text_content()
            assert label.bounding_box()["height"] >= 12


def test_no_focus_ring_touches_a_label_or_the_text_below(show):
    page = show("county", "pooling", "odds")
    for _ in page.locator("select, input").all():
        page.keyboard.press("Tab")
        control = page.locator(":focus-visible")
        reach = control.evaluate(
            "c => (s => parseFloat(s.outlineWidth) + parseFloat(s.outlineOffset))"
            "(getComputedStyle(c))"
        )
        box = control.bounding_box()
        top, bottom = box["y"] - reach, box["y"] + box["height"] + reach
        assert reach > 0
        for words in page.locator("label, .left-out, .key").all():
            near = words.bounding_box()
            assert near["y"] + near["height"] <= top or near["y"] >= bottom


def test_no_text_is_small_on_a_phone(show):
    page = show("county", "pooling", "odds")
    sizes = page.locator(".interactive :is(div, label, b, span, select, text)").evaluate_all(
        "all => all.map(e => parseFloat(getComputedStyle(e).fontSize) * (e.getCTM?.().a ?? 1))"
    )
    assert len(sizes) > 50 and min(sizes) >= 12


@pytest.mark.parametrize("name", source.chapters())
def test_only_the_web_page_speaks_of_controls(name):
    chapter = source.read(name)
    still = " ".join(Plain(chapter).block(block) for block in chapter.blocks if not block.is_code)
    assert not re.findall(
        r"(?i)\b(?:slider|picker|drag the|turn the dial|pick (?:a|any) county)", still
    )


@pytest.mark.parametrize("name", source.pages())
def test_no_equation_has_negative_space_which_the_pdf_overprints(name):
    prose = " ".join(block.text for block in source.read(name).blocks if not block.is_code)
    assert not re.findall(r"\\(?:!|neg\w+space|m?kern *-|hspace\{-)", prose)


def test_the_embedded_data_are_small(blocks):
    assert max(map(len, blocks.values())) < 50_000


@pytest.mark.parametrize(("odds", "coverage", "df"), [(10, 0.95, 1), (3, 0.8, 4)])
def test_the_curves_match_a_simulation_of_the_prior(odds, coverage, df):
    prior, rng = Gamma.from_odds(odds, coverage, df), np.random.default_rng(0)
    sd = rng.gamma(prior.shape, 1 / prior.rate, 400_000) ** -0.5
    grids = priors.ODDS_AXIS, priors.SD_AXIS
    *curves, quantiles = priors.implied(prior, *grids)
    assert quantiles == pytest.approx(np.quantile(sd, [0.025, 0.5, 0.975]), 0.04)
    axes = map(np.log, grids)
    for axis, curve, logs in zip(axes, curves, (rng.normal(0, sd), np.log(sd)), strict=True):
        part = np.abs(axis) < 1.2
        share = ((logs > axis[part][0]) & (logs < axis[part][-1])).mean()
        assert trapezoid(curve[part], axis[part]) == pytest.approx(share, abs=0.01)


def test_the_static_companions_draw_the_same_values(path):
    lines = interactive.pooling_paths(path).axes[0].lines
    assert np.array_equal(lines[0].get_ydata(), path.intercepts.iloc[1:-1, 0])
    sds, middle = priors.odds_priors(5, 0.9).axes[1].lines[1].get_data()
    assert np.array_equal(middle, priors.implied(Gamma.from_odds(5, 0.9), sds, sds)[1])
