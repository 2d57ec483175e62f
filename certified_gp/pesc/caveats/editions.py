"""What the 2016 paper does with each formula of 2015, worked out from the verdicts on both."""

from dataclasses import dataclass
from enum import StrEnum

from certified_gp.pesc.caveats.catalogue import equation
from certified_gp.pesc.caveats.identities import proved_equal
from certified_gp.pesc.caveats.verdicts import verify

# None: the 2015 documents print no such formula.
_COUNTERPARTS = (
    ("expected improvement", "M2", "J2"),
    ("predictive entropy", "M8", "J9"),
    ("score", "M16", "J13"),
    ("feasibility site's precision", "S30", "J54+a"),
    ("constraint's mean at a candidate", "X1", "J61"),
    ("optimality factor's cavity mean", "S18", "J39"),
    ("feasibility factor's cavity mean", "S28", "X3"),
    ("propagation to a candidate", "S34+", "J56+"),
    ("constraint's variance at a candidate", "S37+", "J62"),
    ("index in beta_k", "X6", "X6"),
    ("damping", "S38", "J65"),
    ("feasibility factor's derivative", "S29", "J54"),
    ("optimality site's shift", "S22", "X2"),
    ("feasibility site's shift", "S30b", "X4"),
    ("arguments of Z", "S19+", "X5"),
    ("predictive variance", "S3+", "J10"),
    ("propagation of decoupled data", None, "X7"),
)


class Amendment(StrEnum):
    REPAIRED = "repaired"
    KEPT = "kept"
    ALTERED = "altered, still wrong"
    ADDED = "added"
    NONE = "right in both"


@dataclass(frozen=True)
class Revision:
    topic: str
    before: str | None
    after: str
    change: Amendment

    def to_dict(self) -> dict[str, str | None]:
        return {"topic": self.topic, "2015": self.before, "2016": self.after, "change": self.change.value}


def revisions() -> list[Revision]:
    return [Revision(topic, before, after, _change(before, after)) for topic, before, after in _COUNTERPARTS]


def _change(before: str | None, after: str) -> Amendment:
    right_before = before is None or bool(verify(before).verdict)
    if verify(after).verdict:
        return Amendment.NONE if right_before else Amendment.REPAIRED
    if before is None or right_before:
        return Amendment.ADDED
    old, new = equation(before).printed, equation(after).printed
    same = old.keys() == new.keys() and all(proved_equal(old[name], new[name]) for name in old)
    return Amendment.KEPT if same else Amendment.ALTERED
