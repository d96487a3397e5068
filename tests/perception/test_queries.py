import pytest
from hypothesis import given
from hypothesis import strategies as st

from vsrl.perception.queries import parse_query

KNOWN = ["person", "car", "truck", "bus", "dog", "hot dog", "orange", "knife", "dining table"]


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("People", {"person"}),
        ("the man in an orange hat", {"person"}),
        ("woman walking a dog", {"person"}),
        ("orange cars", {"car"}),
        ("how many buses?", {"bus"}),
        ("knives", {"knife"}),
        ("a hot dog", {"hot dog"}),
        ("vehicles on the left", {"car", "truck", "bus"}),
        ("table", {"dining table"}),
        *((text, set()) for text in ("bus stop", "orange cone", "wheel of the car", "golf cart", "bike", "?")),
    ],
)
def test_the_kind_that_a_description_names(text, labels):
    assert parse_query(text, KNOWN).labels == labels


def test_a_description_must_beat_its_rivals():
    assert parse_query("the people", KNOWN).rivals == parse_query("oranges", KNOWN).rivals == []
    assert parse_query("women", KNOWN).rivals == ["man"]
    assert parse_query("person with a bag", KNOWN).rivals == ["person"]
    assert {"woman in red", "man in blue"} < set(parse_query("men in red", KNOWN).rivals)


@given(st.lists(st.sampled_from([*KNOWN, "the", "left", "in", "red", "men", "ing", "s"]) | st.text(max_size=3)))
def test_any_text_names_only_known_labels(words):
    assert parse_query(" ".join(words), KNOWN).labels <= set(KNOWN)
