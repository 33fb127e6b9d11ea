"""The cells of `hybrid-designs`, on the variants that are hardest to sample."""

from types import SimpleNamespace

import in_view
import pytest
from marks import mark_long

pytestmark = pytest.mark.book


@pytest.mark.parametrize("variant", [17, mark_long(1)])
def test_the_hybrid_model_needs_no_second_attempt_where_areas_hardly_differ(variant):
    hybrid = SimpleNamespace(**in_view.run("hybrid-designs", variant=variant, replicates=30))
    assert len(hybrid.areas) == 39
    assert hybrid.posterior.diagnostics["attempts"] == 1
