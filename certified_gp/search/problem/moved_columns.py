"""New candidates may have the old columns in another order. What is tied to a column follows its name."""

from collections.abc import Sequence
from itertools import accumulate

from certified_gp.domains.candidates import Candidates
from certified_gp.kernels.definitions import Kernel
from certified_gp.numbers.exact.column_names import column_order
from certified_gp.numbers.exact.errors import InputError


def order_of(old: Candidates, new: Candidates, required: bool) -> list[int] | None:
    """For each new column, its position among the old ones. None if no column has moved, as far as is known.

    If the order is `required`, names that cannot be matched are an error.
    """
    if not (old.names and new.names):
        return None
    try:
        order = column_order(old.names, new.names)
    except InputError:
        numbered = tuple(map(str, range(len(old.names))))  # as pandas names a frame that has no names
        if required and numbered not in (old.names, new.names):
            raise
        return None
    return None if order == sorted(order) else order


def kernel_for(kernel: Kernel, old: Candidates, order: Sequence[int]) -> Kernel:
    """The same kernel, on columns in this order. A text column takes the entries of its labels along."""
    widths = [len(old.categories.get(column, "_")) for column in range(len(order))]
    ends = list(accumulate(widths))
    sources = [entry for c in order for entry in range(ends[c] - widths[c], ends[c])]
    return kernel.moved(sorted(range(len(sources)), key=sources.__getitem__))
