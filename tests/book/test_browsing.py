"""What a reader does on the site, from disk: search, download, go home and enlarge a figure."""

import pytest
from marks import long_in_firefox

from analysis.paths import ROOT

pytestmark = pytest.mark.book
BOOK = ROOT / "_book"
DRAWN = "() => [...document.querySelectorAll('.math, svg text')].map(node => node.textContent)"


@pytest.fixture
def page(either):
    with either.new_page(viewport={"width": 1400, "height": 900}) as opened:
        yield opened


def visit(page, name, query=""):
    page.goto((BOOK / name).as_uri() + query)


@long_in_firefox
@pytest.mark.parametrize(
    ("word", "chapter"),
    [
        ("Wishart", "priors"),
        ("shrinkage", "first-model"),
        ("two-step", "radon"),
        ("ecological fallacy", "ecological-fallacy"),
    ],
)
def test_the_first_result_is_the_section_that_explains_a_term(page, word, chapter):
    visit(page, "index.html")
    page.locator("#quarto-search input").fill(word)
    first = page.locator(".search-result-link").first
    assert not {*"\\{}"} & {*first.inner_text()}
    first.click()
    page.wait_for_url(f"**/chapters/{chapter}.html*")
    assert page.locator("main mark").first.text_content().lower() == word.lower()


@long_in_firefox
@pytest.mark.parametrize(
    ("word", "chapter"), [("sigma", "radon"), ("Wishart", "priors"), ("county", "first-model")]
)
def test_marking_a_word_harms_no_formula_or_drawing(page, word, chapter):
    visit(page, f"chapters/{chapter}.html")
    before = page.evaluate(DRAWN)
    visit(page, f"chapters/{chapter}.html", f"?q={word}")
    assert page.locator("main mark").count()
    assert not page.locator(".katex-error, .math mark, svg mark").count()
    assert page.evaluate(DRAWN) == before


def test_the_books_title_leads_to_the_preface(page):
    visit(page, "chapters/radon.html")
    page.locator(".sidebar-title a").click()
    page.wait_for_url((BOOK / "index.html").as_uri())


def test_every_download_saves_its_file_and_leaves_the_page(chromium):
    with chromium.new_page() as page:
        visit(page, "chapters/your-data.html")
        links = page.locator(".downloads a").all()
        for link in links:
            original = BOOK / "chapters" / link.get_attribute("href")
            with page.expect_download() as started:
                link.click()
            saved = started.value.path().read_bytes().replace(BOOK.as_uri().encode(), b".")
            assert (started.value.suggested_filename, saved) == (
                original.name,
                original.read_bytes(),
            )
        assert len(links) > 3
        assert page.url.endswith("your-data.html")


def test_a_tap_enlarges_a_figure_on_a_phone(page):
    page.set_viewport_size({"width": 390, "height": 800})
    visit(page, "chapters/radon.html")
    figure = page.locator("main img").first
    figure.click()
    assert figure.bounding_box()["width"] >= 700
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    page.locator(".enlarge").first.click()
    assert figure.bounding_box()["width"] < 390
