"""What an adapter is asked, and what it answers.

A point has up to three forms. The user writes it in the terms of the search space, the library's model reads
its *inputs*, and the kernel reads those after the model's own transforms.
"""

from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeAlias

from certified_gp.auditing.adapters.common import comes_from
from certified_gp.auditing.rule import Rule
from certified_gp.auditing.snapshot import Deliberate, Library, Likelihood, Surrogate
from certified_gp.domains.domain import PointList, Space
from certified_gp.domains.parameters import Parameters
from certified_gp.numbers.exact.arrays import ExactArray, Floats, Mask

NO_FINDINGS = "no_findings"
"""An option for a caller that makes a pick. It needs the model, but not its fit or the state of its cache."""


@dataclass(frozen=True, eq=False)
class Request:
    """What the caller gave.

    `pick` holds the inputs of the chosen point, and `companions` those of the other points of a batch that
    was chosen jointly. `has_candidates` is false if the object's own space is
    wanted. `predict` is false if the caller brought predictions. `number_type` is that of the caller's
    points, such as `torch.float32`, and `options` are the adapter's own.
    """

    rule: Rule | None = None
    pick: Floats | None = None
    has_candidates: bool = True
    predict: bool = True
    number_type: Any = None
    options: Mapping[str, Any] = field(default_factory=dict)
    companions: Floats | None = None

    def states(self, kind: str) -> bool:
        """Whether the caller gave the κ or ξ of a rule of this kind."""
        return (
            self.rule is not None
            and self.rule.score.type == kind
            and self.rule.score.fields().get("beta") is None
        )

    def corrected(self, stored: Rule) -> Rule:
        """A stored rule with the caller's κ or ξ, since an object may no longer hold those of its pick."""
        if self.rule is None or not self.states(stored.score.type):
            return stored
        return stored.changed(
            **{name: v for name, v in self.rule.score.fields().items() if name in ("kappa", "xi")}
        )


@dataclass(frozen=True, eq=False)
class Adapted:
    """A model as read at some points. The fields are those of a `Snapshot`, but for `composites`.

    That holds the fields of the composite scores that go around the step's rule, such as its constraints.
    Under "score" it may hold the whole score, where only the reading can make that, as with stored draws.
    """

    surrogates: tuple[Surrogate, ...]
    library: Library
    composites: Mapping[str, Any] = field(default_factory=dict)
    likelihood: Likelihood | None = None

    def with_first(self, **fields: Any) -> Self:
        """With other values for some fields of the first surrogate."""
        return replace(self, surrogates=(replace(self.surrogates[0], **fields), *self.surrogates[1:]))

    def with_scores(self, scores: Floats | None) -> Self:
        return self.with_first(predictions=replace(self.surrogates[0].predictions, scores=scores))


def constraints_on(bounds: Iterable[tuple[Any, Any]], first: int = 1) -> dict[str, Any]:
    """The `composites` for a low and a high bound on each output from the `first` on."""
    numbered = dict(enumerate(bounds, first))
    return {"constraints": {"bounds": numbered}} if numbered else {}


@dataclass(frozen=True, eq=False)
class LibraryStep:
    """One step as a library's object knows it. Its points and its space are in the model's inputs.

    `read` takes the points, and the space that they were drawn from if there is one. `minimize` is the
    direction of an object that has no `rule`. Its own `domain` stands in where the caller gave no candidates.
    `pick` is the one that it really made. `is_judged` is false if the point that followed was not this
    model's pick, so that only the predictions are audited. `allows` says which points of a pool it could have
    picked.
    """

    read: Callable[[ExactArray, Parameters | None], Adapted]
    rule: Rule | None = None
    minimize: bool = False
    domain: Space | PointList | None = None
    pick: Floats | None = None
    deliberate: Deliberate | None = None
    is_judged: bool = True
    label: str = ""
    allows: Callable[[Floats], Mask] | None = None
    is_assumed: bool = False
    """Whether the library forgot limits that it may have had, so that `allows` may allow too much."""
    takes_batches: bool = False
    """Whether `read` scores each point together with the request's `companions`."""
    takes_other_rules: bool = True
    """Whether the first output that `read` gives is the objective, so that another rule could judge by it."""


Picks: TypeAlias = Callable[[Any], Iterable[tuple[str, Callable[[], dict[str, Any]]]]]
"""From what a watched call returned to its picks, each as a label and a function, which may fail by itself.

That function gives the arguments of `Recorder.record`, by name.
"""


class Adapter:
    """The reader of one library. It imports that library only when it is given one of its objects."""

    name: str
    origin: str
    """The package, module or class from which the objects that it reads come."""
    options: tuple[str, ...] = ()
    """The keywords of `audit` that go with this library alone."""
    picker = ""
    """The optimiser's method that makes picks, if it can be watched."""
    has_space = False
    """Whether the object knows its search space, in whose terms the user then writes points."""

    def matches(self, model: Any) -> bool:
        return comes_from(model, self.origin)

    def inputs(self, model: Any, points: Any, name: str) -> Any:
        """The user's points as the model reads them. `name` is the argument that they came from."""
        return points

    def steps(self, model: Any, request: Request) -> Iterable[LibraryStep]:
        raise NotImplementedError

    def watching(self, model: Any, /) -> AbstractContextManager[Picks]:
        """It surrounds one call of the `picker`, and keeps what that call would otherwise forget."""
        raise NotImplementedError
