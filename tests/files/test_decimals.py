"""Decimals read in bulk have the values, and the errors, that they have when read one by one."""

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from certified_gp.numbers.exact.arrays import ExactArray
from certified_gp.numbers.exact.decimals import read_plain
from certified_gp.numbers.exact.errors import InputError
from certified_gp.numbers.exact.scalars import Reading, nearest_float, parse_number, stored_text

DIGITS = st.text("0123456789", max_size=21) | st.text("05", max_size=4)
SIGNS = st.sampled_from(["", "+", "-"])
EXPONENTS = st.just("") | st.builds("{}{}{}".format, st.sampled_from("eE"), SIGNS, st.integers(0, 420))
DECIMALS = st.builds("{}{}{}{}{}".format, SIGNS, DIGITS, st.sampled_from([".", ""]), DIGITS, EXPONENTS)
AWKWARD = [
    *(
        "0.1",
        "0.10",
        "1e-1",
        "0.10000000000000001",
        "0.1000000000000000055511151231257827021181583404541015625",
    ),
    *(
        "-0",
        "-0.0e5",
        "-1e-400",
        "1e400",
        "2e400",
        "9007199254740993",
        "9999999999999999999",
        "0x1p-2",
        "1/10",
    ),
    *("1.00000005960464477539062500000001", "1.000000059604644775390625", "3.4028235677973366e38", "7e-46"),
]


def one_by_one(text, reading):
    try:
        return parse_number(text, reading)
    except InputError:
        return None


@pytest.mark.parametrize("reading", Reading)
@given(st.lists(DECIMALS | st.sampled_from(AWKWARD), min_size=1, max_size=8))
@example(AWKWARD * 2)
@example(["0.5", "0.25", "-0", "1e22", "3"] * 20)
def test_values_agree(reading, texts):
    texts = [text for text in texts if one_by_one(text, reading) is not None]
    values = [parse_number(text, reading) for text in texts]
    array = ExactArray.of_texts(texts, reading, values.__getitem__)
    assert array.values() == values
    assert array.are_doubles or array.to_json(reading) == [stored_text(value, reading) for value in values]
    assert array.nearest.tobytes() == np.array([nearest_float(value) for value in values]).tobytes()
    assert array.are_doubles == all(nearest_float(value) == value for value in values)
    assert (array.labels[:, None] == array.labels).tolist() == [[a == b for a in values] for b in values]


@given(st.lists(st.text("01.eE+-_ \0٣ı", max_size=6), min_size=1, max_size=30))
@example(
    [
        "1\0",
        "1\0005",
        "1\0e5",
        "1\0.5",
        "+-1",
        "1e+-1",
        "1_0",
        "٣",
        "1.2.3",
        "1e1e1",
        "e1",
        ".",
        "1e",
        "1e1.0",
        ".+1",
        "1" * 41,
    ]
)
def test_only_numbers_are_read_in_bulk(texts):
    plain, nearest, _ = read_plain(texts, Reading.EXACT)
    taken = [text for text, is_plain in zip(texts, plain, strict=True) if is_plain]
    assert nearest.tolist() == [nearest_float(parse_number(text)) for text in taken]


def test_what_programs_write_is_read_in_bulk():
    values = [0.1, -1 / 3, 1e-300, 12345.678, 1e22, 0.0]
    texts = [form.format(value) for value in values for form in ("{}", "{:.17g}", "{:.18e}", "{:+E}")]
    assert read_plain(texts, Reading.EXACT)[0].all()
