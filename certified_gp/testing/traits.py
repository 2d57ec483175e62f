"""The traits of a case, and a short list of combinations in which every two of them meet.

Many bugs need two things at once, such as repeated points and a prior mean. A list that has each value of
each trait with each value of every other shows them all, and is far shorter than that of all combinations.
"""

import random
from collections.abc import Mapping
from functools import cache
from itertools import combinations, product
from typing import Any, TypeAlias

Traits: TypeAlias = Mapping[str, Any]
_Pair: TypeAlias = frozenset[tuple[str, Any]]

HUNDREDS, THOUSANDS = 132, 1030
TRAITS: dict[str, tuple[Any, ...]] = {
    "observations": (6, 18),
    "candidates": (6, 18),
    "dimension": (1, 2, 5, 20),
    "noise": (0, 1e-5, 0.3),
    "repeats": (False, True),
    "values": ("smooth", "rounded", "constant"),
    "prior_mean": (0, 5.25, -40.5),
    "low": (0, -0.5, -1),
    "order": ("shuffled", "rising", "falling"),
    "origin": (0, 1.7e9),
    "per_column": (False, True),
    "shared_coordinates": (False, True),
    "unit": (1, 1e-9, 1e9),
    "length_unit": (1, 2**-30, 2**20),
    "coefficient": (2, 0, 0.7),
    "xi": (0, 0.25),
}
"""The names are fields of `Situation`."""
# Each of these meets every other value in combinations of its own, as few as can be, since they are
# costly or show little else.
RARE: tuple[tuple[str, Any], ...] = (
    ("observations", 1),
    ("candidates", 1),
    ("observations", HUNDREDS),
    ("candidates", THOUSANDS),
    ("uneven_noise", True),
)
_TRIES = 6


def is_possible(traits: Traits) -> bool:
    """Whether values for some of the traits can hold together, in a case that sound code can solve."""
    count, dimension = traits.get("observations", 2), traits.get("dimension", 20)
    if traits.get("noise") == 0 and (traits.get("repeats") or traits.get("uneven_noise")):
        return False
    if traits.get("noise") == 0 and count > 6 and dimension < 20:
        return False
    if count == 1 and (traits.get("repeats") or traits.get("uneven_noise")):
        return False
    return dimension > 1 or not (traits.get("per_column") or traits.get("shared_coordinates"))


@cache
def covering() -> tuple[Traits, ...]:
    """The combinations, found greedily. They are the same on every machine."""
    source = random.Random(0)
    values = [[(name, value) for value in TRAITS[name]] for name in TRAITS]
    wanted = [pair for first, second in combinations(values, 2) for pair in product(first, second)]
    found = _meeting(wanted, source)
    for position, rare in enumerate(RARE):
        others = [*(value for each in values for value in each), *RARE[:position]]
        found += _meeting([(rare, other) for other in others if other[0] != rare[0]][::-1], source)
    return tuple(found)


def _meeting(wanted: list[Any], source: random.Random) -> list[Traits]:
    """Each combination starts from the first pair that has not met, and is the best of a few tries."""
    found: list[Traits] = []
    left = [frozenset(pair) for pair in wanted if is_possible(dict(pair))]
    while left:
        tries = [_completed(dict(left[0]), set(left), source) for _ in range(_TRIES)]
        remaining = [[pair for pair in left if not _meets(pair, traits)] for traits in tries]
        left = min(remaining, key=len)
        found.append(tries[remaining.index(left)])
    return found


def _meets(pair: _Pair, traits: Traits) -> bool:
    """A single point has no order, and hides much else, so it counts for its own pairs only."""
    singles = {("observations", 1), ("candidates", 1)} & traits.items()
    return pair <= traits.items() and (not singles or bool(singles & pair))


def _completed(traits: dict[str, Any], left: set[_Pair], source: random.Random) -> Traits:
    def worth(value: tuple[str, Any]) -> float:
        return sum(frozenset((value, other)) in left for other in traits.items()) + source.random()

    for name in sorted((name for name in TRAITS if name not in traits), key=lambda _: source.random()):
        options = [(name, value) for value in TRAITS[name] if is_possible({**traits, name: value})]
        traits[name] = max(options, key=worth)[1]
    return traits
