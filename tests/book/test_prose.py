import re

import numpy as np
import pandas as pd
import pytest

from analysis.book import notebook, page, prose, source
from analysis.book.plain import Plain

CHAPTER = """# Title {#sec-title}

```{python}
set_up()
```

See @fig-a and @eq-b [@gelman2004], and @sec-radon.

$$
x
$$ {#eq-b}

::: {#fig-a}
```{python}
#| fig-alt: A picture
draw()
```

A caption.
:::

::: {#exr-c}
A question.
:::

::: {.content-visible when-profile="instructor"}
The secret.

```{python}
secret()
```
:::

The end.
"""


@pytest.mark.parametrize(
    ("found", "wanted"),
    [
        (prose.num(np.float64(-1234.567)), "−1,234.57"),
        (prose.num(-0.001), "0.00"),
        (prose.sig(0.000123456), "0.000123"),
        (prose.sig(999.9), "1,000"),
        (prose.sig(1234567), "1,230,000"),
        (prose.pct(0.256), "26%"),
        (prose.count(1, "county", "counties"), "1 county"),
        (prose.listing("abc"), "a, b and c"),
        (prose.listing("abcd", most=3), "a, b and 2 others"),
        (prose.text("<b>$x$\n{{< a >}}"), r"\<b\>\$x\$ \{\{\< a \>\}\}"),
    ],
)
def test_formats(found, wanted):
    assert found == wanted


def test_a_table_escapes_text_and_aligns_numbers():
    frame = pd.DataFrame({"n": [1200], "x": [np.nan], "s": ["*"]}, index=["a|b"])
    _, rules, row = prose.table(frame).splitlines()
    assert row == r"| a\|b | 1,200 |  | \* |"
    assert [rule.strip()[-1] for rule in rules.strip("|").split("|")] == ["-", ":", ":", "-"]


def test_notebook_prose_has_no_quarto_syntax():
    chapter = source.parse("radon", CHAPTER)  # the second chapter
    first, caption = (Plain(chapter).block(chapter.blocks[k]) for k in (2, 4))
    assert first.startswith("See Figure 2.1 and Equation 2.1 (Gelman, 2006a), and the chapter “")
    assert first.endswith("x\n\\tag{2.1}$$")
    assert caption == "**Figure 2.1.** A caption.\n\n**Exercise 2.1.** A question."


@pytest.mark.parametrize("name", source.chapters())
def test_no_inline_result_touches_another_which_would_print_it_raw(name):
    assert not re.search(r"(?<!`)``\{python\}", source.read(name).text)


def test_solutions_are_left_out_unless_asked_for(tmp_path):
    chapter = source.parse("test", CHAPTER)
    whole = notebook.create(chapter, solutions=True)
    for solutions in (True, False):
        forms = (
            notebook.create(chapter, solutions=solutions),
            notebook.for_readers(whole, chapter, solutions=solutions),
            page.markdown(chapter, whole, tmp_path, solutions=solutions),
        )
        assert [str(form).count("secret") for form in forms] == [2 * solutions] * 3
        assert [str(form).count("Solution to Exercise") for form in forms[1:]] == [solutions] * 2
        assert forms[1].cells[0].source == "# " + "Answer key. " * solutions + "Title"


@pytest.mark.parametrize("name", source.pages())
def test_the_students_source_lacks_only_the_solutions(name):
    def lines(blocks):
        return [line for block in blocks for line in block.text.splitlines() if line]

    whole = source.read(name)
    public = source.parse(name, source.for_students(whole.text))
    assert lines(public.blocks) == lines(b for b in whole.blocks if not b.is_solution)
