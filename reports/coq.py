"""Write reports/coq.md. It needs Coq, and takes about eight minutes."""

import json
import resource
import sys
from collections import Counter
from unittest.mock import patch

import numpy as np
import pytest
from measuring import HERE, machine, seconds, table, write

import certified_gp as cgp
from certified_gp import kernels
from certified_gp.api.coq import ask_coq
from certified_gp.api.coq_process import Coq

TESTS = HERE.parent / "tests"
sys.path.append(str(TESTS / "coq"))
# These write certificates without the prover, or alter its own. Some are true and some false.
FORGERS = [
    "test_checker_forgeries.py",
    "test_checker_rules.py",
    "test_checker_improvement.py",
    "test_checker_box.py",
]
INTRODUCTION = """# What Coq proves, and what that costs

Made by `python reports/coq.py`. [The proofs](../proofs/README.md#in-coq) say what is verified.

## Time

Each time is Coq's CPU time in one try, with the proofs already compiled. It includes about a second for
starting Coq. Random inputs are doubles, and so have long exact values."""
AGREEMENT = """## Agreement with the Python checker

These are the verdicts of Coq alone. The cases are those of `tests/cases/`, with the prover's certificates.
The others are all the different certificates that these tests give to the Python checker, where it proves or
refutes them: {files}."""


def search(count, horizon, width, kernel, **changes):
    x = np.random.default_rng(0).random((count, width))
    problem = cgp.Problem(candidates=x, kernel=kernel, noise_variance=1e-4, horizon=horizon, **changes)
    return cgp.run(problem, oracle=lambda index, _: float(np.sin(5 * x[index]).sum()))


def workloads():
    matern, rbf = kernels.Matern(nu=2.5, lengthscale=0.3), kernels.RBF(lengthscale=np.linspace(0.4, 0.9, 6))
    yield (
        "the README's demo: 41 candidates, 10 observations",
        cgp.run(cgp.load_problem(HERE.parent / "examples/forrester.toml")),
    )
    yield "200 candidates, 20 observations, Matérn in 2 columns", search(200, 20, 2, matern, coefficients=2)
    yield "the same, RBF in 6 columns", search(200, 20, 6, rbf, coefficients=2)
    yield "the same, Matérn with EI", search(200, 20, 2, matern, acquisition=cgp.acquisitions.EI())
    x = np.random.default_rng(0).random((10, 2))
    posterior = cgp.GP(matern, noise_variance=1e-4).condition(x, np.sin(5 * x).sum(axis=1))
    found = cgp.maximize(posterior, cgp.acquisitions.EI(), cgp.Box([0, 0], [1, 1]), tolerance=1e-3)
    yield "EI over a square to 0.1%, Matérn with 10 observations", found
    rows = np.random.default_rng(0).random((50, 50))
    yield "`psd` of a 50 × 50 matrix", cgp.certify_psd(rows @ rows.T)


def times(coq):
    for name, result in workloads():
        certificate, before = result.certificate(), resource.getrusage(resource.RUSAGE_CHILDREN)
        answer, after = ask_coq(coq, certificate), resource.getrusage(resource.RUSAGE_CHILDREN)
        spent = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
        yield name, answer.verdict, seconds(spent)


def forgeries():
    seen, check = set(), cgp.check

    def recording(certificate, **options):
        seen.add(json.dumps(certificate) if isinstance(certificate, dict) else certificate.read_text())
        return check(certificate, **options)

    with patch("certified_gp.checker.check", recording):
        failed = pytest.main(
            ["-q", "--tb=line", "-m", "not slow", *(str(TESTS / "checker" / name) for name in FORGERS)]
        )
    assert not failed
    return [json.loads(text) for text in sorted(seen)]


def agreement():
    from coq_batch import answers

    paths = [path for path in sorted((TESTS / "cases").glob("*.json")) if "expected" not in path.name]
    cases = [cgp.run(cgp.load_problem(path)).certificate() for path in paths]
    judged = [("cases", case, cgp.check(case)) for case in cases]
    judged += [(None, forged, cgp.check(forged)) for forged in forgeries()]
    judged = [item for item in judged if item[0] or item[2].exit_code in (0, 1)]
    counts, passed_over = {}, Counter()
    for (name, _, report), answer in zip(judged, answers(item[1] for item in judged), strict=True):
        row = counts.setdefault((name or "written or forged by tests", report.verdict.value), Counter())
        row[answer.split()[0]] += 1
        if answer == "Yes" and report.refuted:
            passed_over[report.refuted[0].rule, report.refuted[0].text] += 1
        elif answer.startswith("Unsure") or (answer.startswith("No") and not report.refuted):
            print(report.message, answer, flush=True)
    rows = [
        [*key, *(row[n] for n in ("Yes", "No", "Unsure", "Outside"))] for key, row in sorted(counts.items())
    ]
    header = ["certificates", "Python checker", "Coq proves", "rejects", "cannot decide", "does not cover"]
    return [
        table(header, rows),
        f"Coq proves the claims of {passed_over.total()} that the Python checker refutes, for the reasons "
        "below. Coq needs no factor, rival or leader from the evidence, so it proves true claims even where "
        "these fail or the format forbids the claim. `check --coq` exits 1 for them, because it runs both.",
        table(["rule", "what fails", "certificates"], [[*key, n] for key, n in sorted(passed_over.items())]),
    ]


def main():
    coq = Coq()
    coq.proofs(print)
    compared = agreement()
    timed = table(["certificate", "verdict", "time"], times(coq))
    files = ", ".join(f"`{name}`" for name in FORGERS)
    measured = f"{machine()} Coq {coq.version.split()[0]}."
    write("coq.md", [INTRODUCTION, timed, measured, AGREEMENT.format(files=files), *compared])


if __name__ == "__main__":
    main()
