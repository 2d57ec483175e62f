"""The file that Coq is given: a certificate's statement, and a proof that runs the verified checker.

The proof holds hints, which are whole numbers. Poor ones can make it fail, but cannot change what it proves.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any

from certified_gp.formats.coq_statement import Outside, listed, nat, number, points, statement

__all__ = ["Outside", "coq_file"]

_HEADER = """(* Written by certified-gp. The two Statement files of proofs/coq/ say what it means.
   To check it in a clone, run `make proofs` and then `coqc -Q build/coq CertifiedGP` on it. *)

"""
_SMALL = 60  # entries of the kernel, up to which a far higher precision still costs only seconds


def coq_file(certificate: dict[str, Any]) -> str:
    """Raises `Outside` if the certificate holds anything that the theorem does not cover."""
    try:
        return (
            f"{_HEADER}{statement(certificate)}Proof. apply ({_soundness(certificate)}). run_checker. Qed.\n"
        )
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
        raise Outside("a value of a kind, size or shape that the translation does not know") from None


def _soundness(certificate: dict[str, Any]) -> str:
    problem = certificate["problem"]
    if "values" in problem:
        size = len(problem["values"])
        return f"matrix_sound {_precisions(size, 0)}"
    if "box" in problem:
        # Coq splits the box by a simpler bound than the prover's, and gives up after this many splits.
        splits = 1000 + 10 * sum(len(layer["marks"]) for layer in certificate["evidence"]["layers"])
        return f"box_sound {100 + 2 * len(problem['y'])} [] {splits}"
    xs = points(problem["candidates"], partial(number, reading=problem.get("numbers", "exact")))
    t = len(certificate["result"]["trace"])
    return f"run_sound {_precisions(t, t * len(xs))} {listed(_symmetries(certificate, xs))}"


def _precisions(pivots: int, entries: int) -> str:
    """The bits to try, in turn. Intervals widen by a few bits with each pivot of an elimination."""
    first = 126 + 2 * pivots
    factors = (3, 12, 48) if entries <= _SMALL else (3, 12)
    return f"{first} {listed(f'{first * factor}' for factor in factors)}%Z"


def _symmetries(certificate: dict[str, Any], xs: list[Any]) -> Iterator[str]:
    """The evidence permutes merged rows, one for each site. Coq needs a permutation of the observations."""
    problem, trace = certificate["problem"], certificate["result"]["trace"]
    by_index = "'matrix'" in repr(problem["kernel"])
    for t, step in enumerate(certificate["evidence"]["steps"], len(problem.get("initial", []))):
        for tie in step["ties"]:
            sites = defaultdict(list)
            for position, item in enumerate(trace[:t]):
                j = item["index"]
                sites[xs[j] if 0 <= j < len(xs) and not by_index else j].append(position)
            rows = [*sites.values()]
            if sorted(tie["permutation"]) == [*range(len(rows))]:
                images = (rows[n] for n in tie["permutation"])
                moved = {
                    i: j for row, to in zip(rows, images, strict=True) for i, j in zip(row, to, strict=False)
                }
                yield f"({nat(t)}, {nat(tie['index'])}, {listed(nat(moved.get(i, i)) for i in range(t))})"
