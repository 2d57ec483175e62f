"""Mutation testing of the regression oracle: how many small edits of a sound back end does it catch?"""

import pickle
import warnings
from collections import Counter
from contextlib import chdir
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

from measuring import HERE, table

from certified_gp import testing
from certified_gp.testing.backends import call, judge_answer

SOURCE = (HERE / "oracle_subject.py").read_text(encoding="utf-8")
# By the text that a surviving mutant has in its changed line.
_TAIL = (
    "This term of the series is used below u = −10⁴, where it is under 10⁻⁷ and the logarithm is below −10⁷."
)
_SWITCH = "It moves the switch between two formulas that are both right there."
_OVERLAP = "The chunks overlap, so some candidates are predicted more than once."
REASONS = {
    "np.unique(x, axis=1": (
        "equivalent",
        "No row is then merged, and the posterior of the unmerged data is the same.",
    ),
    "log1p(+3 / u**2)": ("harmless", _TAIL),
    "log1p(-4 / u**2)": ("harmless", _TAIL),
    "log1p(-3 / u**3)": ("harmless", _TAIL),
    "log1p(-3 / u * 2)": (
        "missed",
        "It is off by up to 6·10⁻⁴ in a logarithm below −10⁷. That exceeds the tolerance only just past "
        "u = −10⁴, where no case has a candidate.",
    ),
    "u >= -1,": ("equivalent", _SWITCH),
    "u > +1,": ("equivalent", _SWITCH),
    "u > -2,": ("equivalent", _SWITCH),
    "u >= -1e4": ("harmless", _SWITCH),
    "u > -10001.0": ("harmless", _SWITCH),
    "chunk, size = 513": ("equivalent", "The size of a chunk changes no value."),
    "range(0, size, )": ("equivalent", _OVERLAP),
    "slice(None, start + chunk)": ("equivalent", _OVERLAP),
    "slice(start, None)": ("equivalent", _OVERLAP),
    "slice(start + chunk)": ("equivalent", _OVERLAP),
}


def mutants():
    """The source of each, with its line before and after the edit."""
    # mutmut reads its settings from the working directory.
    with TemporaryDirectory() as folder, chdir(folder):
        Path("setup.cfg").write_text("[mutmut]\nsource_paths=.\n")
        from mutmut.mutation.file_mutation import create_mutations

        module, mutations, *_ = create_mutations("subject.py", SOURCE)
    for mutation in mutations:
        source = module.deep_replace(mutation.original_node, mutation.mutated_node).code
        lines = zip(SOURCE.splitlines(), source.splitlines(), strict=False)
        yield source, next((new.strip() for old, new in lines if old != new), "")


def backend_from(source):
    names = {}
    exec(source, names)
    return names["backend"]


def fate(backend, cases, passed):
    """The case that catches it, and how. An answer that has passed before is not judged again."""
    for case in cases:
        answer = call(backend, case)
        key = case.name, pickle.dumps(answer._replace(exception=None))
        if key not in passed:
            if finding := judge_answer(case, answer, case.tolerance):
                return case, "undecided" if not finding.is_refuted else "raised" if answer.fault else "wrong"
            passed.add(key)
    return None, "survived"


def section():
    cases = testing.default_cases(("rbf", "matern52"), noise_per_observation=True)
    cases.sort(key=lambda case: len(case.candidates) * len(case.y))
    passed = set()
    with warnings.catch_warnings(action="ignore"):
        assert fate(backend_from(SOURCE), cases, passed) == (None, "survived")
        fates = [(line, *fate(backend_from(source), cases, passed)) for source, line in mutants()]
    counts = Counter(how for *_, how in fates)
    survivors = [line for line, _, how in fates if how == "survived"]
    unexplained = [line for line in survivors if not any(text in line for text in REASONS)]
    if unexplained:
        raise SystemExit("\n".join([f"{counts}. Catch or explain these mutants:", *unexplained]))
    rows = [next((f"`{text}`", *REASONS[text]) for text in REASONS if text in line) for line in survivors]
    kinds, caught = Counter(kind for _, kind, _ in rows), counts["raised"] + counts["wrong"]
    large = sum(case.sample is not None for _, case, _ in fates if case)
    score = f"{caught} of the {len(fates)} mutants, or {caught / len(fates):.1%}"
    return f"""## How many planted bugs it catches

[`oracle_subject.py`](oracle_subject.py) is a sound back end with the shortcuts of a fast library. The tool
mutmut {version("mutmut")} made {len(fates)} *mutants* of it, each with one small edit, such as a changed sign
or a dropped argument. Each was run on the {len(cases)} default cases for the RBF and Matérn 5/2 kernels,
those with a noise for each observation included.

**The oracle caught {score}.** Of those, {counts["wrong"]} gave a number that was proved wrong, and
{counts["raised"]} raised an error or gave an answer that could not be read. Only the cases with thousands of
candidates caught {large} of them, and {counts["undecided"]} mutants were undecided.

Of the {len(rows)} survivors, {kinds["equivalent"]} are *equivalent*: in exact arithmetic they compute what
the original does. Another {kinds["harmless"]} are *harmless*, since they differ from it by less than the
tolerance. That leaves {kinds["missed"]} that the oracle *missed*. The kinds are model-labelled, from reading
each edit. Below, u is the gain in standard deviations.

{table(["the code after the edit", "kind", "why it survives"], rows)}"""


if __name__ == "__main__":
    print(section())
