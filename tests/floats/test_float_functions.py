import ctypes
import ctypes.util
import platform
from fractions import Fraction

import numpy as np
import pytest

from certified_gp.numbers.arithmetic import float_functions as functions
from certified_gp.numbers.arithmetic import float_rounding as rounding
from certified_gp.numbers.arithmetic.balls import arb, working_precision

GENERATOR = np.random.default_rng(0)
MAGNITUDES = 10.0 ** GENERATOR.uniform(-300, 300, 1000)
HALF_STEPS = (np.arange(0, 8192, 7) + 0.5) / 64


def worst_relative_error(computed, arguments, reference):
    with working_precision(1200):
        pairs = [(arb(float(y)), reference(arb(float(x)))) for x, y in zip(arguments, computed, strict=True)]
        assert all(y.is_zero() for y, true in pairs if true.is_zero())
        errors = [abs(y / true - 1) for y, true in pairs if not true.is_zero()]
        assert all(error.is_finite() for error in errors)
        return max(float(error.upper()) for error in errors)


def test_decay():
    x = np.concatenate([[0, 128], GENERATOR.uniform(0, 128, 3000), HALF_STEPS, MAGNITUDES[MAGNITUDES < 1]])
    worst = worst_relative_error(functions.decay(x), x, lambda q: (-q).exp())
    assert functions.EXP_ERROR / 3 < worst <= functions.EXP_ERROR


def test_every_entry_of_the_exponential_table_is_correctly_rounded():
    x = np.arange(8193) / 64
    with working_precision(200):
        assert functions.decay(x).tolist() == [float((-arb(q)).exp()) for q in x.tolist()]


def test_log():
    near_one = 1 + GENERATOR.uniform(-1, 1, 500) * 10.0 ** GENERATOR.uniform(-16, 0, 500)
    x = np.concatenate(
        [[1, 5e-324, 0.707, 1.414, 1.7e308], GENERATOR.uniform(0.3, 3, 2000), near_one, MAGNITUDES]
    )
    assert worst_relative_error(functions.log(x), x, arb.log) <= functions.LOG_ERROR


def test_log1p():
    x = np.concatenate([[0, 0.414, 1], GENERATOR.uniform(0, 3, 2000), MAGNITUDES])
    assert worst_relative_error(functions.log1p(x), x, arb.log1p) <= functions.LOG_ERROR


def test_sine():
    x = np.concatenate([[0, 0.5, 1, -2.5], GENERATOR.uniform(-3, 3, 2000), MAGNITUDES])
    worst = worst_relative_error(abs(functions.folded_sine(x)), x, lambda turns: abs(turns.sin_pi()))
    assert worst <= functions.SINE_ERROR


@pytest.mark.parametrize("value", ["1/3", "-1/10", "1/2", "1e-400", "-1e-400", "1e400", "-1e400", "0"])
def test_directed_conversion(value):
    low, high = rounding.below(Fraction(value)), rounding.above(Fraction(value))
    assert low <= Fraction(value) <= high
    with np.errstate(over="ignore"):
        assert high in (low, np.nextafter(low, np.inf))


def test_the_probe_notices_each_directed_rounding_mode():
    library = ctypes.CDLL(ctypes.util.find_library("m"))
    shift = 10 if platform.machine() == "x86_64" else 22
    for mode in (1, 2, 3):
        assert library.fesetround(mode << shift) == 0
        try:
            sound = rounding.machine_is_sound()
        finally:
            library.fesetround(0)
        assert not sound
    assert rounding.machine_is_sound()


@pytest.mark.libraries
def test_the_probe_notices_flushing_to_zero():
    import torch

    assert torch.set_flush_denormal(True)
    try:
        sound = rounding.machine_is_sound()
    finally:
        torch.set_flush_denormal(False)
    assert not sound
