"""An independent checker of certificates. It uses the standard library and nothing else of this package.

`runs/`, `boxes/` and `judgements/` hold the rules of each kind of certificate, on top of `model/` and
`arithmetic/`. `fast/` shortens their work, and `printing/` puts a finished check into words.
proofs/certificate-format.md states the rules, and proofs/checker.md proves the error bounds.
"""

from .limits import Progress, Work
from .printing.report import Report, report
from .sieve import Sieve
from .verdict import Claim, Source, Verdict, verify

__all__ = ["Claim", "Report", "Verdict", "check"]


def check(
    certificate: Source,
    *,
    problem: Source | None = None,
    effort: float = 1,
    plain: bool = False,
    progress: Progress | None = None,
) -> Report:
    """Verify a certificate, given as a path or as parsed JSON. Any fault of it is reported, never raised.

    With `problem`, a self-contained problem in either form, the certificate must be about that problem.
    `effort` multiplies the budget, past which the verdict is undecided. A `plain` check is slower, but loads
    none of the fast path, so less code has to be trusted. `progress` is called now and then with what is
    being done, how much of that is done, and how much there is. Before a long check of a box, one line on
    standard error says how long it will take.
    """
    if plain:
        sieve = Sieve()
    else:
        from .fast.sieve import FastSieve

        sieve = FastSieve()
    return report(*verify(certificate, problem, sieve, Work(effort, progress, sieve.slowness)))
