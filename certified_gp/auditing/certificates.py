"""The certificate of an audited step: an ordinary one, of a search that replays the pick."""

from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

from certified_gp.auditing.decision import ZERO, Decision
from certified_gp.auditing.posteriors import as_problem
from certified_gp.auditing.rule import Rule
from certified_gp.auditing.snapshot import Surrogate
from certified_gp.auditing.verdicts import AuditVerdict
from certified_gp.numbers.arithmetic.balls import ball, enclosure, working_precision
from certified_gp.numbers.exact.scalars import round_up
from certified_gp.search.justification import certificate
from certified_gp.search.loop import Loop
from certified_gp.search.problem.selectors import Replay


@dataclass(frozen=True)
class Replayed:
    """Calling it proves the step again, with evidence. Without a `rule` it proves only the status."""

    model: Surrogate
    description: str
    rule: Rule | None = None
    pick: int = 0
    decision: Decision = field(default_factory=Decision)
    tolerance: Fraction | None = None

    def __call__(self) -> dict[str, Any]:
        problem, rule = as_problem(self.model).replace(description=self.description), self.rule
        if rule is not None:
            coefficients = rule.kappa if rule.beta is None else {"beta": rule.beta}
            improvement = {"type": rule.kind, "best": rule.best, "xi": rule.xi}
            problem = problem.replace(
                horizon=len(problem.initial) + 1,
                coefficients=coefficients,
                acquisition=improvement if rule.on_log_scale else {"type": "ucb"},
                minimize=rule.minimize,
                selector=Replay([self.pick], self._replay_tolerance(rule)),
            )
        loop = Loop(problem)
        loop.run()
        return certificate(loop.outcome())

    def _replay_tolerance(self, rule: Rule) -> Fraction | None:
        """A replay refuses a pick that is past its tolerance, which is on the scale of the score itself."""
        decision = self.decision
        if decision.verdict is AuditVerdict.OPTIMAL:
            return ZERO
        if decision.verdict is AuditVerdict.UNDECIDED or self.tolerance is None:
            return None
        if not rule.on_log_scale:
            return self.tolerance
        if decision.verdict is AuditVerdict.WITHIN_TOLERANCE:
            return None
        if decision.log_score is None or not decision.least_delta:
            return ZERO
        with working_precision(64):
            allowed = round_up(
                enclosure(ball(decision.log_score.high).exp() * ball(self.tolerance).expm1()).high, 4
            )
        return allowed if allowed < decision.least_delta else ZERO
