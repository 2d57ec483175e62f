"""BoTorch's Monte Carlo rules, read from a copy that has just scored some points and so holds its draws."""

from typing import Any

import numpy as np
import torch
from botorch.acquisition import qProbabilityOfImprovement
from botorch.sampling import IIDNormalSampler, SobolQMCNormalSampler
from botorch.utils.low_rank import extract_batch_covar
from botorch.utils.objective import compute_feasibility_indicator
from linear_operator.utils.cholesky import psd_safe_cholesky
from linear_operator.utils.errors import NotPSDError

from certified_gp.acquisitions.sampled import Sampled
from certified_gp.auditing.adapters import botorch_rules
from certified_gp.auditing.adapters.agreement import CHECKED_SCORES, require_sampled_scores
from certified_gp.auditing.adapters.botorch_rules import STILL_AUDITED, UTILITIES, single, transform_of
from certified_gp.auditing.adapters.common import UnsupportedModelError, box_keywords, doubles, unsupported
from certified_gp.auditing.adapters.torch_calls import PRECISIONS
from certified_gp.auditing.adapters.torch_linear import linear_rows
from certified_gp.auditing.rule import Rule
from certified_gp.numbers.exact.arrays import ExactArray, Floats
from certified_gp.numbers.exact.scalars import Number, exact

# A rule holds a sample for each draw, point and box, so a large pool is scored in parts.
_SCORED_AT_ONCE = 256


def scores_of(rule: Any, points: Any, companions: Any) -> Any:
    """The score of each point as the first of a batch, of which the `companions` are the rest."""
    batches = torch.cat([points[:, None], companions.expand(len(points), -1, -1)], dim=1)
    return torch.cat([rule(part).reshape(len(part)) for part in batches.split(_SCORED_AT_ONCE)])


class SampledRule:
    """A *channel* is what the rule samples as one Gaussian: an output, or a posterior transform's sum.

    Each point is sampled after the `anchors`, and before the `pending` points, of which the first are the
    `companions` that were chosen jointly with it.
    """

    def __init__(self, twin: Any, inputs: Any, companions: Any) -> None:
        self.twin, self.inputs, self.companions = twin, inputs, companions
        self.name, self.utility = type(twin).__name__, UTILITIES[type(twin)]
        self.anchors = getattr(twin, "X_baseline", inputs[:0]).to(inputs)
        self.pending = torch.cat([companions, self._waiting().to(inputs)])
        self.constraints = list(self._setting("constraints") or ())
        if type(twin.sampler) not in (type(None), SobolQMCNormalSampler, IIDNormalSampler):
            raise unsupported("sampler", twin.sampler, "the audit reads the Sobol and IID normal samplers")
        if self.utility == "hypervolume" and (len(self.pending) or getattr(twin, "_prev_nehvi", 0)):
            raise UnsupportedModelError(
                f"{self.name} scores several points together here, and the audit reads a hypervolume at "
                "q = 1 only. A batch of qLogNoisyExpectedHypervolumeImprovement with its defaults and "
                "sequential=True can be audited, since its pending points join the baseline"
            )

    def _setting(self, name: str) -> Any:
        return getattr(self.twin, name if self.utility == "hypervolume" else f"_{name}")

    def _waiting(self) -> Any:
        """The pending points that have not joined the baseline."""
        twin = self.twin
        if twin.X_pending is None:
            return self.inputs[:0]
        if hasattr(twin, "cache_pending") and twin.cache_pending:
            return twin.X_pending[len(twin.X_baseline) - len(twin._X_baseline) :]
        return twin.X_pending

    def read_code(self, typical: Floats) -> list[int]:
        """Find the numbers of the objective and the constraints. `typical` has means, by channel.

        It returns the channels that matter, with the objective's first.
        """
        twin, means = self.twin, torch.tensor(typical).to(self.inputs)
        self.objectives, self.limits = [], []
        if self.utility != "feasibility" or hasattr(twin, "best_f"):
            name = f"the objective {type(twin.objective).__name__}"
            self.objectives = linear_rows(lambda y, x: twin.objective(y, X=x), means, self.inputs, name)
        for number, code in enumerate(self.constraints):
            name = f"constraint {number} of {self.name}"
            self.limits += linear_rows(lambda y, _, code=code: code(y), means, self.inputs, name)  # type: ignore[misc]
        rows = [*self.objectives, *self.limits]
        self.channels = list(dict.fromkeys(c for row in rows for c, weight in enumerate(row[:-1]) if weight))
        if not self.channels:
            raise UnsupportedModelError(f"the objective of {self.name} reads no output of the model")
        return self.channels

    def score(self, tables: list[ExactArray], sums: list[Number] | None, shift: Number) -> Sampled:
        """`tables` has the anchors and the pending points for each output, as its kernel reads them.

        With `sums`, the one channel is `shift` plus the outputs times those. Otherwise each is an output.
        """
        twin, count = self.twin, len(self.anchors)

        def rows(found: list[list[Any]]) -> list[list[Any]]:
            return [[*(row[c] for c in self.channels), row[-1] + shift * row[0]] for row in found]

        keywords: dict[str, Any] = {
            "utility": self.utility,
            "draws": list(self._draws()),
            "sums": sums and [sums],
            "anchors": [table.take(np.s_[:count]) for table in tables] if count else None,
            "pending": [table.take(np.s_[count:]) for table in tables] if len(self.pending) else None,
            "batch": 1 + len(self.companions),
            "objectives": rows(self.objectives) or None,
            **self._limit_keywords(rows(self.limits)),
            **self._utility_keywords(),
        }
        if type(twin) is qProbabilityOfImprovement:
            # Its utility is the smoothed feasibility of best − Y ≤ 0.
            *weights, constant = keywords.pop("objectives")[0]
            beaten: Any = [*(-weight for weight in weights), single(twin, "best_f") - constant]
            for name, value in (("limits", beaten), ("eta", single(twin, "tau")), ("fat_limits", False)):
                keywords[name] = [value, *keywords.get(name, ())]
        return Sampled(**{name: value for name, value in keywords.items() if value is not None})

    def _draws(self) -> Floats:
        """Channels × draws × points."""
        twin, width = self.twin, len(self.anchors) + 1 + len(self.pending)
        draws, count = twin.sampler.base_samples, twin.model.num_outputs if transform_of(twin) is None else 1
        if len(twin.sample_shape) != 1 or draws.numel() != twin.sample_shape.numel() * width * count:
            raise UnsupportedModelError(f"{self.name} has no draws of the expected shape. {STILL_AUDITED}")
        return doubles(draws.reshape(-1, width, count).permute(2, 0, 1)[self.channels])

    def _limit_keywords(self, limits: list[list[Any]]) -> dict[str, Any]:
        if not limits:
            return {}
        eta, fat = self._setting("eta"), self._setting("fat")
        # BoTorch holds a plain number in torch's default type, which rounds it.
        eta = eta if torch.is_tensor(eta) else torch.full((len(limits),), eta)
        fats = fat if isinstance(fat, list) else [fat] * len(limits)
        if None in fats:
            raise UnsupportedModelError(f"a constraint with fat=None is a probability. {STILL_AUDITED}")
        return {"limits": limits, "eta": doubles(eta).tolist(), "fat_limits": list(map(bool, fats))}

    def _utility_keywords(self) -> dict[str, Any]:
        twin, found = self.twin, dict[str, Any]()
        if twin._log:
            found |= {"fat": bool(self._setting("fat"))}
            found |= {"tau_max": exact(twin.tau_max), "tau": exact(getattr(twin, "tau_relu", 0)) or None}
        if self.utility == "ucb":
            found["spread"] = exact(twin.beta_prime)
        elif self.utility == "hypervolume":
            lower, upper = botorch_rules.cells_of(twin, capped=twin._log)
            found |= box_keywords(lower, upper - lower)
        elif self.utility == "improvement" and hasattr(twin, "best_f"):
            found["best"] = single(twin, "best_f")
        elif self.utility == "improvement" and self.constraints:
            found["fallback"] = self._fallback()
        return found

    def _fallback(self) -> Number | None:
        """What an infeasible anchor counts as, where some draw has no feasible one."""
        lacking = ~compute_feasibility_indicator(self.constraints, self.twin.baseline_samples).any(dim=-1)
        if not lacking.any():
            return None
        if not self.twin._cache_root:
            raise UnsupportedModelError(
                f"in some draws no point of the baseline is feasible, and without cache_root {self.name} "
                f"then draws a new floor at each call, so its score is no fixed function. {STILL_AUDITED}"
            )
        return exact(self.twin._baseline_best_f[lacking][0].item())

    def confirm(self, rule: Rule, score: Sampled, scores: Floats, shift: Number) -> None:
        """Our formula and our layout of the draws, on the library's own covariances, must give its scores."""
        top = self.inputs[np.argsort(-scores)[:CHECKED_SCORES]]
        # The cache has been filled anew since `scores`, so these are taken again.
        theirs = doubles(scores_of(self.twin, top, self.companions))
        anchors, own = np.split(self._samples(top) - float(shift), [len(self.anchors)], axis=2)
        ours = score.approx_of_samples(own, anchors[:, 0])
        require_sampled_scores(rule, ours, theirs, PRECISIONS[self.inputs.dtype])

    def _samples(self, points: Any) -> Floats:
        """Channels × points × positions × draws. It factors as the library does, with the same jitter."""
        twin, count = self.twin, len(self.anchors)
        joint = torch.stack([torch.cat([self.anchors, point[None], self.pending]) for point in points])
        posterior = twin.model.posterior(joint, posterior_transform=transform_of(twin))
        means = posterior.mean.mT
        # The outputs come one after another, and are independent.
        blocks = posterior.distribution.covariance_matrix.reshape(*means.shape, *means.shape[1:])
        covariances = blocks.diagonal(dim1=1, dim2=3).permute(0, 3, 1, 2)
        lower = torch.zeros_like(covariances)
        if count and twin._cache_root:
            lower[..., :count, :count] = twin._baseline_L.reshape(-1, count, count)
            # These rows must be rounded as the library's are, since their last bits may decide on jitter.
            whole = posterior.distribution
            lazy = extract_batch_covar(whole) if means.shape[1] > 1 else whole.lazy_covariance_matrix
            rows = lazy[..., count:, :].to_dense()
            cross = torch.linalg.solve_triangular(twin._baseline_L, rows[..., :count].mT, upper=False).mT
            try:
                rest = psd_safe_cholesky(rows[..., count:] - cross @ cross.mT)
                lower[..., count:, :] = torch.cat([cross, rest], dim=-1).reshape_as(lower[..., count:, :])
            except NotPSDError:
                lower[..., count:, :] = psd_safe_cholesky(covariances)[..., count:, :]
        else:
            lower = psd_safe_cholesky(covariances)
        spread = doubles(lower[:, self.channels]) @ self._draws().swapaxes(1, 2)
        return np.asarray(doubles(means[:, self.channels, :, None]) + spread).swapaxes(0, 1)
