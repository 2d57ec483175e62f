"""Every sentence under "Proved:" is read back as a reader would, and held against the literal reference.

The reader knows nothing of the options in use but what the text says. A sentence that it cannot read fails.
"""

import itertools
import re
from fractions import Fraction

import literal
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from small_problems import problems

import certified_gp as cgp
from certified_gp.formats.problem_file import problem_from_dict
from certified_gp.search.problem.options import OPTIONS

SLACK = Fraction(1, 2**400)
VALUES = {
    "assume_true_model": True,
    "minimize": True,
    "no_repeats": True,
    "average_replicates": True,
    "selectable": 2,
    "added_variance": "0.7",
    "stop_below": "0.2",
}
SELECTORS = [
    {"type": "exact"},
    {"type": "approximate", "tolerance": "0.15"},
    {"type": "replay", "indices": [1, 0, 1], "tolerance": "0.3"},
]
SUBSETS = [names for count in range(len(VALUES) + 1) for names in itertools.combinations(VALUES, count)]


class Reader:
    def __init__(self, document, result):
        self.result, self.trace, self.text = result, list(result.trace), " ".join(str(result).split())
        self.kernel, self.points = literal.kernel_matrix(document), literal.points(document)
        # The score as the text defines it.
        kind = re.search(r"The score is the ([a-z ]+), (\S+)", self.text)
        names = {"upper confidence bound": "ucb", "expected improvement": "ei"}
        options = {"minimize": bool(re.search(r"bound, −μ|g = best − μ", self.text))}
        if "with the added variance" in self.text:
            options["added_variance"] = document["options"]["added_variance"]
        acquisition = {"type": names.get(kind[1], "pi") if kind else "ucb"}
        if found := re.search(r"ξ is ([-\d.]+), and best is (the \w+|[-\d.]+\d|\d)", self.text):
            acquisition |= {"xi": found[1]} | ({} if found[2].startswith("the") else {"best": found[2]})
            assert found[2] != ("the largest" if options["minimize"] else "the least")
        self.document = {**document, "options": options, "acquisition": acquisition}

    def scores(self, t, among):
        scores = literal.scores(self.document, self.trace[:t], self.kernel)
        if among == f"all {len(self.points)} candidates":
            return scores
        for clause in among.removeprefix("the candidates that ").split(" and that "):
            if clause == "were not yet observed":
                seen = [self.points[index] for index, _ in self.trace[:t]]
                scores = {x: score for x, score in scores.items() if self.points[x] not in seen}
            else:
                first = int(re.fullmatch(r"have an index below (\d+)", clause)[1])
                scores = {x: score for x, score in scores.items() if x < first}
        return scores

    def kernel_is_psd(self, size):
        shifted = [[k + SLACK * (i == j) for j, k in enumerate(row)] for i, row in enumerate(self.kernel)]
        assert int(size) == len(self.points)
        assert literal.solve(shifted, []) is not None

    def is_definite(self, first, last):
        for t in range(int(first), int(last or first) + 1):
            assert literal.posterior(self.document, self.trace[:t], self.kernel) is not None

    def is_singular(self, t):
        assert literal.posterior(self.document, self.trace[: int(t)], self.kernel) is None

    def picks_are_best(self, among):
        for step in self.result.steps:
            scores = self.scores(step.t, among)
            best = max(scores.values())
            assert step.index == min(
                x for x, score in scores.items() if score >= best - abs(best) * SLACK - SLACK**99
            )

    def picks_are_within(self, among, largest):
        for step in self.result.steps:
            scores = self.scores(step.t, among)
            assert max(scores.values()) - scores[step.index] - SLACK <= step.delta <= Fraction(largest)

    def was_refused(self, index, floor, among):
        scores = self.scores(len(self.trace), among)
        assert max(scores.values()) - scores[int(index)] + SLACK >= Fraction(floor)

    def is_below(self, t, among, threshold):
        assert max(self.scores(int(t), among).values()) <= Fraction(threshold)


SENTENCES = {
    r"The kernel matrix on the (\d+) candidates is symmetric and positive semidefinite \(PSD\)\.": (
        Reader.kernel_is_psd
    ),
    r"C_t, the .* is positive definite for t = (\d+)(?: to (\d+))?, so no .* is negative\.": (
        Reader.is_definite
    ),
    r"C_(\d+), the covariance matrix of the whole trace, is singular\.": Reader.is_singular,
    r"Each pick has the best score among ([^.]*)\. A tie went to the least index\.": Reader.picks_are_best,
    r"Each pick's score is at most its δ below the best score among ([^.]*)\. The largest δ is (\S+)\.": (
        Reader.picks_are_within
    ),
    r"Candidate (\d+) was not taken\. Its score is at least (\S+) below the best score among ([^.]*)\.": (
        Reader.was_refused
    ),
    r"After (\d+) observations?, the best score among ([^.]*) is at most (\S+)\.": Reader.is_below,
}


def assert_every_claim_holds(document, names, kind, selector):
    options = {name: VALUES[name] for name in names if name != "stop_below" or kind != "ucb"}
    acquisition = {"type": kind} | ({"xi": "0.05"} if kind == "pi" else {})
    document = {**document, "options": options, "acquisition": acquisition, "selector": selector}
    result = cgp.run(problem_from_dict({**document, "limits": {"max_precision": 512}}))
    reader = Reader(document, result)
    claims = re.search(r"Proved: - (.*) Numbers:", reader.text)[1].split(" - ")
    for claim in claims:
        [(read, found)] = [
            (f, found) for text, f in SENTENCES.items() if (found := re.fullmatch(text, claim))
        ]
        read(reader, *found.groups())
    assert any(claim.startswith("Each pick") for claim in claims) == bool(result.steps)
    for step in result.judged_steps:
        best = max(literal.scores(document, reader.trace[: step.t], reader.kernel).values())
        assert step.best.score.low - SLACK <= best <= step.best.score.high + SLACK
        assert step.best.score.width < Fraction(1, 10**5)


def test_every_option_takes_part():
    # A run with refits is a campaign, whose claims are read back in tests/campaigns.
    assert set(OPTIONS) == {*VALUES, "refit"}


@pytest.mark.slow
@pytest.mark.parametrize("names", SUBSETS, ids="-".join)
@settings(max_examples=2)
@given(problems())
def test_every_combination_of_options(names, document):
    for kind, selector in itertools.product(["ucb", "ei", "pi"], SELECTORS):
        assert_every_claim_holds(document, names, kind, selector)


@settings(max_examples=20)
@given(problems(), st.sampled_from(SUBSETS), st.sampled_from(["ucb", "ei", "pi"]), st.sampled_from(SELECTORS))
def test_some_combinations_of_options(document, names, kind, selector):
    assert_every_claim_holds(document, names, kind, selector)


def test_a_summary_says_that_observed_sites_were_left_out():
    problem = cgp.Problem(
        candidates=[0, 5],
        kernel=cgp.kernels.RBF(),
        noise_variance=1,
        horizon=2,
        coefficients=0,
        oracle=[9, 0],
    )
    result = cgp.run(problem.replace(no_repeats=True))
    assert (result.indices, cgp.run(problem).indices) == ([0, 1], [0, 0])
    assert "best score among the candidates that were not yet observed" in " ".join(str(result).split())
