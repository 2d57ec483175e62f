"""Ties by symmetry: a permutation of the observations that carries one candidate to another (lemma C2)."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from certified_gp.prior.prior import Prior
from certified_gp.rungs.history import Row

# The search is exponential at worst. Giving up leaves a tie unproved, which is safe.
_TRIALS_PER_ROW = 200


def tie_permutation(prior: Prior, rows: Sequence[Row], first: int, second: int) -> list[int] | None:
    """A π that keeps C and the residuals, with k(row π(i), second) = k(row i, first), if one is found."""

    def colour(row: Row, candidate: int) -> object:
        return row.residual, row.noise, prior.variance(row.site), prior.entry(row.site, candidate)

    images = defaultdict(list)
    for position, row in enumerate(rows):
        images[colour(row, second)].append(position)
    choices = []
    for position, row in enumerate(rows):
        alike = images.get(colour(row, first))
        if alike is None:
            return None
        choices.append(sorted(alike, key=position.__ne__))
    return _search(prior, rows, choices)


def _search(prior: Prior, rows: Sequence[Row], choices: list[list[int]]) -> list[int] | None:
    """Backtrack over the rows, most constrained first, checking each entry of K once both ends are placed."""
    order = sorted(range(len(rows)), key=lambda position: len(choices[position]))
    placed: dict[int, int] = {}

    def fits(source: int, image: int) -> bool:
        return all(
            other_image != image
            and (
                (source == image and other == other_image)
                or prior.entry(rows[source].site, rows[other].site)
                == prior.entry(rows[image].site, rows[other_image].site)
            )
            for other, other_image in placed.items()
        )

    untried: list[Iterator[int]] = []
    for _ in range(_TRIALS_PER_ROW * (len(rows) + 1)):
        if len(placed) == len(rows):
            return [placed[position] for position in range(len(rows))]
        source = order[len(placed)]
        if len(untried) == len(placed):
            untried.append(iter(choices[source]))
        image = next((image for image in untried[-1] if fits(source, image)), None)
        if image is not None:
            placed[source] = image
        elif placed:
            untried.pop()
            placed.popitem()
        else:
            break
    return None
