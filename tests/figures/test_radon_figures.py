import pytest

from analysis import datasets
from analysis.figures import radon
from analysis.paths import CHAPTERS


@pytest.mark.parametrize("variant", range(6))
@pytest.mark.parametrize("state", datasets.RADON_STATES)
def test_eight_different_counties_span_the_sample_sizes(state, variant):
    homes = datasets.subsample(datasets.radon(state), variant, keep="county")
    every = datasets.radon_by_county(homes).homes
    sizes = every[radon.eight_counties(every, state)]
    assert sizes.index.nunique() == 8
    assert sizes.is_monotonic_increasing
    assert sizes.iloc[-1] >= every.nlargest(2 if variant else 1).min()


@pytest.mark.parametrize("deck", ["1-pooling", "1b-checking", "2-context"])
def test_a_slide_has_a_key_in_place_of_the_caption_that_it_leaves_in_the_book(deck):
    slides = (CHAPTERS / "slides" / f"{deck}.qmd").read_text(encoding="utf-8").split("\n## ")
    borrowing = [slide for slide in slides if "{{figure " in slide or "{{table " in slide]
    assert borrowing and all("::: {.key}" in slide for slide in borrowing)
