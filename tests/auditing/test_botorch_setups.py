"""Each set-up of reports/botorch_setups.py, against a dense search with BoTorch's own scores."""

import math

import pytest

import certified_gp as cgp

pytestmark = [pytest.mark.libraries, pytest.mark.filterwarnings("ignore")]
TOLERANCE = 0.01
# Each is a key of `ROUNDS`, which cannot be imported without BoTorch.
TITLES = [
    *("LogEI", "qLogEI", "qLogNEI", "qEI", "qNEI", "qUCB", "constrained EI", "qLogProbabilityOfFeasibility"),
    *("a linear constraint on the inputs", "a mixture", "an outcome constraint", "a linear objective"),
    *("`X_pending` in the baseline", "EHVI", "qLogEHVI", "qLogNEHVI", "`MultiTaskGP`", "`Warp`", "MAP-SAAS"),
    *("`FixedFeatureAcquisitionFunction`", "a trust region", "`optimize_acqf_mixed`"),
]


def one_round(title, log):
    """The run, with the rule and the options of its one call, and the pick that it logged."""
    from botorch_setups import ROUNDS, Run
    from library_runs import BRANIN

    class Keeping(Run):
        def optimize(self, rule, *given, **options):
            self.rule, self.given, self.options = rule, given, options
            self.pick = super().optimize(rule, *given, **options)
            return self.pick

    ROUNDS[title](run := Keeping(BRANIN, 1, log))
    return run


def heights(rule, batches):
    import torch

    with torch.no_grad():
        scores = torch.cat([rule(part) for part in batches.split(256)])
    inner = getattr(rule, "acq_func", rule)
    return (
        scores if "Log" in type(inner).__name__ or hasattr(inner, "beta_prime") else scores.clamp_min(0).log()
    )


def dense(run):
    """Allowed points all over the domain."""
    import torch

    low, high = run.options.get("bounds", run.bounds)
    points = low + (high - low) * torch.quasirandom.SobolEngine(len(low)).draw(1024, dtype=torch.float64)
    for _, _, total in run.options.get("equality_constraints", ()):
        points[:, -1] = total - points[:, :-1].sum(dim=1)
    for number, fixed in enumerate(settings := run.options.get("fixed_features_list", ())):
        points[number :: len(settings), 0] = fixed[0]
    return points[[run.allowed[0](point) for point in points]]


@pytest.mark.parametrize("title", TITLES)
def test_a_pick_is_decided_as_a_dense_search_would_have_it(title, tmp_path):
    run = one_round(title, tmp_path / "run.jsonl")
    points = dense(run)
    scores = heights(run.rule, points[:, None])
    # The same call again, with a search that ends at a poor point.
    poor = points[scores.argsort()[int(0.7 * len(scores))]]

    def gen_candidates_scipy(starts, rule, fixed_features, **_):
        ends = poor.expand_as(starts).clone()
        return ends, rule(ends).detach()

    options = {**run.options, "gen_candidates": gen_candidates_scipy, "num_restarts": 1, "raw_samples": 1}
    picks = [run.pick, run.optimize(run.rule, *run.given, **options)]
    steps = (report := run.recorder.audit()).steps
    if title in ("`Warp`", "`FixedFeatureAcquisitionFunction`"):
        report.save_report(tmp_path / "page.html")
        assert "<svg" in (tmp_path / "page.html").read_text()
    # A tolerance for UCB is in prior standard deviations, which here are those of the data.
    allowed = TOLERANCE * (run.y.std().item() if title == "qUCB" else 1)
    assert [step.verdict for step in steps][1:] == ["miss"]
    for step, pick in zip(steps, picks, strict=True):
        own = heights(run.rule, pick[None]).item()
        assert step.chosen_x == pytest.approx(pick[0].tolist(), rel=1e-6, abs=1e-6)
        if step.log_score is not None:
            assert [float(step.log_score.low), float(step.log_score.high)] == pytest.approx(
                [own] * 2, abs=1e-3
            )
        if step.verdict == "within-tolerance":
            assert scores.max() <= own + allowed
            continue
        better = pick.new_tensor(step.best_x)
        gain = heights(run.rule, better[None, None]).item() - own
        assert (step.verdict, step.blame, run.allowed[0](better)) == ("miss", "optimiser", True)
        assert gain > allowed
        assert float(step.least_log_delta or step.least_delta) == pytest.approx(gain, rel=1e-2, abs=2e-3)


def test_every_set_up_is_tested():
    from botorch_setups import ROUNDS

    assert set(ROUNDS) - set(TITLES) == {"`sequential=True`", "a joint batch", "`optimize_acqf_discrete`"}


def test_a_joint_batch_is_enclosed_and_a_better_one_proves_a_miss(tmp_path):
    run = one_round("a joint batch", tmp_path / "run.jsonl")
    [step] = run.recorder.audit().steps
    own = heights(run.rule, run.pick[None]).item()
    assert step.verdict in ("undecided", "miss")
    assert [float(step.log_score.low), float(step.log_score.high)] == pytest.approx([own] * 2, abs=1e-3)

    poor = run.at([[0.1, 0.1], [0.12, 0.1], [0.9, 0.9]])
    [step] = cgp.audit(run.rule, cgp.Box(*run.bounds), chosen=poor).steps
    own, better = heights(run.rule, poor.new_tensor([poor.tolist(), step.best_x])).tolist()
    assert (step.verdict, step.chosen_x) == ("miss", tuple(map(pytest.approx, map(tuple, poor.tolist()))))
    assert math.isclose(step.least_log_delta, better - own, rel_tol=1e-3)
    assert step.to_dict()["best_x"] == list(map(list, step.best_x))
