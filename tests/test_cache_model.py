from hypothesis import given
from hypothesis import strategies as st

from satchel.base.cache_model import cached_at_cost, usage_of, with_cached, with_hidden
from satchel.base.models import Model

MODEL = Model("m")
SIZES = st.integers(0, 10**6)


@given(SIZES, SIZES, SIZES)
def test_more_in_the_cache_never_costs_more(size, cached, more):
    usage = usage_of(size, cached)
    warmer = with_cached(usage, cached + more)
    assert warmer == usage_of(size, cached + more)
    assert warmer.read + warmer.written == size
    assert MODEL.cost(warmer) <= MODEL.cost(usage)


@given(SIZES, SIZES)
def test_a_cost_tells_what_was_cached(size, cached):
    usage = usage_of(size, cached)
    assert cached_at_cost(size, MODEL.cost(usage), MODEL) == usage.read


@given(SIZES, SIZES, SIZES)
def test_hiding_what_was_cached_leaves_the_same_to_write(hidden, cached, new):
    usage = usage_of(hidden + cached + new, hidden + cached)
    assert with_hidden(usage, hidden, cached) == usage_of(cached + new, cached)
