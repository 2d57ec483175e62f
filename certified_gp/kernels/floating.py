"""The two arithmetics in which kernels are computed under proved bounds."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from certified_gp.numbers.arithmetic import float_pair_functions as pairs
from certified_gp.numbers.arithmetic.float_functions import EXP_LIMIT, decay, folded_sine, horner, log1p
from certified_gp.numbers.arithmetic.float_pairs import Pair


class Floating(NamedTuple):
    """Doubles or pairs of them. One formula serves both, which is what bounds its errors in pairs (lemma G4).

    A formula is given two sets of candidates. In doubles it gives a row for each of the first and a column
    for each of the second. In pairs they are index arrays that broadcast. Arguments may be overwritten.
    """

    constant: Callable[[Pair], Any]
    horner: Callable[[Pair, Any], Any]
    sqrt: Callable[[Any], Any]
    log1p: Callable[[Any], Any]
    folded_sine: Callable[[Any], Any]
    limited: Callable[[Any], Any]
    decay: Callable[[Any], Any]


PAIRS = Floating(
    lambda value: value, pairs.horner, Pair.sqrt, pairs.log1p, pairs.folded_sine, pairs.limited, pairs.decay
)
DOUBLES = Floating(
    lambda value: value.high,
    lambda coefficients, x: horner(coefficients.high.tolist(), x),
    lambda x: np.sqrt(x, out=x),
    log1p,
    folded_sine,
    # Finding the maximum is several times faster than taking minima.
    lambda x: x if x.max() <= EXP_LIMIT else np.minimum(x, EXP_LIMIT, out=x),
    decay,
)
