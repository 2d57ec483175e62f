"""The target, the columns and the length scales under the user's own names. No name or label is cut short."""

from collections.abc import Sequence

from certified_gp import kernels
from certified_gp.domains.candidates import Candidates
from certified_gp.numbers.exact.scalars import Number, brief
from certified_gp.report.text import column_names, decimal, visible
from certified_gp.search.problem.problem import Problem

MOST_COLUMNS = 24  # in a sentence or a table; a fingerprint may have thousands


def target(problem: Problem) -> str:
    return _on_one_line(problem.target) or "y"


def columns(candidates: Candidates) -> list[str]:
    return [_on_one_line(name) for name in column_names(candidates)]


def values(candidates: Candidates, index: int) -> list[str]:
    """A candidate's coordinates. Those of a table are given as they stand there, and others are rounded."""
    spelled = decimal if candidates.names else _rounded
    return [repr(value) if isinstance(value, str) else spelled(value) for value in candidates.given(index)]


def point(candidates: Candidates, index: int) -> str:
    """Such as "(40, 'water')"."""
    texts = values(candidates, index)
    return texts[0] if len(texts) == 1 else f"({listed(texts)})"


def settings(candidates: Candidates, index: int) -> str:
    """Such as "heat = 40, solvent = 'water'" or, if the columns have no names, "x = (40, 'water')"."""
    if not candidates.names:
        return f"x = {point(candidates, index)}"
    return listed([f"{n} = {v}" for n, v in zip(columns(candidates), values(candidates, index), strict=True)])


def headings(candidates: Candidates) -> list[str]:
    """For a table: the columns' names or, if they have none or are too many, one heading for them all."""
    return columns(candidates) if _are_tabled(candidates) else ["x"]


def cells(candidates: Candidates, index: int) -> list[str]:
    """A candidate under those headings."""
    if not _are_tabled(candidates):
        return [point(candidates, index)]
    return [_on_one_line(v) if isinstance(v, str) else decimal(v) for v in candidates.given(index)]


def _are_tabled(candidates: Candidates) -> bool:
    return 0 < len(candidates.names or ()) <= MOST_COLUMNS


def length_scales(candidates: Candidates, kernel: kernels.Stationary) -> str:
    """Each column's, in its own unit. The labels of a text column are named only if theirs differ."""
    lengths = dict(
        zip(kernel.columns(candidates.dimension), kernel.lengthscales(candidates.dimension), strict=True)
    )
    texts, first = [], 0
    for column, name in enumerate(columns(candidates)):
        labels = candidates.categories.get(column, ("",))
        own = {label: lengths[n] for n, label in enumerate(labels, first) if n in lengths}
        first += len(labels)
        if len(set(own.values())) == 1:
            texts.append(f"{brief(next(iter(own.values())), 3)} for {name}")
        else:
            texts += [f"{brief(length, 3)} for {name} {label!r}" for label, length in own.items()]
    return listed(texts)


def listed(texts: Sequence[str], separator: str = ", ") -> str:
    more = [f"and {len(texts) - MOST_COLUMNS:,} more"] * (len(texts) > MOST_COLUMNS)
    return separator.join([*texts[:MOST_COLUMNS], *more])


def _rounded(value: Number) -> str:
    """Large ones, such as timestamps, differ in their last digits."""
    return brief(value, next((3 + places for places in range(3, 15) if abs(value) < 10**places), 6))


def _on_one_line(name: str) -> str:
    return visible(name).replace("\n", " ")
