"""Claims about numbers, each proved, refuted or left undecided. A claim that is proved gives None."""

from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction

import numpy as np

from certified_gp.numbers.exact.arrays import ExactArray, Floats
from certified_gp.numbers.exact.scalars import Number, exact_text, nearest_float
from certified_gp.testing.bands import Band, ErrorBand
from certified_gp.testing.failures import OracleFailure, failure
from certified_gp.testing.quantities import DIGITS, QUANTITIES, SPARE_DIGITS, CaseTruth, Place
from certified_gp.testing.truth import MOMENTS, Truth

_AT_ONCE = 64
_OPEN = (
    f"is neither proved right nor wrong: {DIGITS[-1]:,} digits do not settle it. Allow a larger tolerance."
)


def judge_existence(truth: Truth) -> OracleFailure | None:
    if truth.stop is None:
        return None
    reason = truth.stop.reason
    opening = "No posterior could be proved to exist" if reason.undecided else "There is no posterior"
    return failure(not reason.undecided, f"{opening} ({reason.status}, {reason}). {truth.stop.message}")


def judge_quantity(
    truth: CaseTruth, quantity: str, values: ExactArray, tolerance: Fraction
) -> OracleFailure | None:
    if quantity in MOMENTS:
        return judge_moments(truth, quantity, values, tolerance)
    given = dict(zip(truth.places(quantity), values.values(), strict=True))
    return _worst(truth, quantity, given, lambda _, digits: truth.bands(quantity, tolerance, digits))


def judge_moments(
    truth: Truth, quantity: str, values: ExactArray, tolerance: Fraction, pointwise: bool = False
) -> OracleFailure | None:
    """Doubles prove nearly all values at once (lemma O7). The rest go to fractions, the worst first."""

    @np.errstate(all="ignore")
    def excesses() -> Floats:
        """0 where a value is proved right, and else about its error in allowed errors."""
        low, high = (truth.table.mean if quantity == "mean" else truth.table.variance)[:, : len(values)]
        error = np.maximum(values.nearest - low, high - values.nearest)
        allowed = truth.allowed_errors(quantity, tolerance, pointwise)[: len(values)]
        ratio = np.fmax(np.nan_to_num(error / allowed, nan=np.inf), 1)
        return np.where(values.are_doubles & (error < allowed), 0, ratio)

    def allowed(index: int) -> tuple[Fraction, Fraction]:
        return (
            (Fraction(0), tolerance) if pointwise else (tolerance * truth.scale(quantity, index), Fraction(0))
        )

    if (excess := excesses()).any():
        truth.table.sharpen_in_floats(np.pad(excess > 0, (0, truth.table.size - len(values))))
        excess = excesses()
    pending, undecided = np.argsort(-excess, kind="stable")[: np.count_nonzero(excess)].tolist(), None
    for start in range(0, len(pending), _AT_ONCE):
        claims = {i: (values.at(i), *allowed(i)) for i in sorted(pending[start : start + _AT_ONCE])}
        if (error := judge_claims(truth, quantity, claims)) and error.is_refuted:
            return error
        undecided = undecided or error
    return undecided


def judge_claims(
    truth: Truth, quantity: str, claims: Mapping[int, tuple[Number, Fraction, Fraction]]
) -> OracleFailure | None:
    """For some candidates, a mean or a variance with the absolute and the relative error that it may have."""

    def bands(places: Sequence[Place], digits: int) -> dict[Place, Band]:
        found = truth.moments([index for index, *_ in places], digits + SPARE_DIGITS)
        return {(i,): ErrorBand(both[MOMENTS.index(quantity)], *claims[i][1:]) for i, both in found.items()}

    error = _worst(truth, quantity, {(index,): claim[0] for index, claim in claims.items()}, bands)
    if error is not None:
        texts = zip(
            ("value", "absolute", "relative"), map(exact_text, claims[error.involved[0]]), strict=True
        )
        error.claim = {"quantity": quantity, "index": error.involved[0], **dict(texts)}
    return error


def _worst(
    truth: Truth,
    quantity: str,
    values: Mapping[Place, Number],
    bands: Callable[[Sequence[Place], int], Mapping[Place, Band]],
) -> OracleFailure | None:
    """The worst of the numbers that are found false, or else one that stays open. One with no band passes."""
    pending = list(values)
    for digits in DIGITS:
        found = bands(pending, digits)
        if not (pending := [at for at in pending if at in found and not found[at].accepts(values[at])]):
            return None
        if false := {at: excess for at in pending if (excess := found[at].excess(values[at]))}:
            break
    place = max(false, key=false.__getitem__, default=pending[0])
    key, _, name = quantity.partition("/")
    involved = place[:1] if QUANTITIES[key].axes else ()
    subject = QUANTITIES[key].subject.format(*map(truth.named, involved), *place[1:])
    subject += f" in {name}{list(place) or ''}" if name else ""
    rows = {"at": truth.site(involved[0])} if involved else {}
    rows["got"] = repr(nearest_float(values[place]))
    error = failure(
        bool(false),
        f"The {subject} {'is wrong.' if false else _OPEN}",
        rows | found[place].figures(values[place]),
        f"\nIt is the worst of at least {len(false):,} values that fail." * (len(false) > 1),
    )
    error.candidate, error.involved = next(map(truth.named, involved), None), involved
    return error
