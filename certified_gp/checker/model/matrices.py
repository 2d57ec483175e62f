"""The rules about one matrix: V3, V4 and M1."""

from collections import Counter
from fractions import Fraction
from typing import Any, NamedTuple

from ..arithmetic.formal import Matrix, add, combine, formal_sign, over_one_denominator
from ..limits import Beyond, Malformed, Plan, require, spend
from ..reading import (
    READINGS,
    choice,
    fields,
    finite,
    hint,
    index,
    items,
    nullable,
    number,
    rational,
    table,
    text,
)
from .factors import LEAST_BITS, Exact, Factor, Rounded, exact_hint, read_factor, working_bits
from .kernels import Kernel, entries

VERDICTS = ("positive-definite", "positive-semidefinite", "indefinite", "not-symmetric", "undecided")


class Witness(NamedTuple):
    indices: list[int]
    vector: list[Fraction]


class MatrixProof(NamedTuple):
    null: list[Witness]
    factor: Factor


def read_witness(value: Any, where: str) -> Witness:
    fields(value, where, "indices vector")
    return Witness(items(value["indices"], where, index), items(value["vector"], where, rational))


def _null_vector(value: Any, where: str) -> Witness:
    vector = items(fields(value, where, "indices vector")["vector"], where, hint)
    return Witness(items(value["indices"], where, index), [exact_hint(entry) for entry in vector])


def read_matrix_proof(value: Any, where: str) -> MatrixProof:
    factor = read_factor(value, where, "null")
    return MatrixProof(items(value["null"], "null", _null_vector), factor)


def weights(witness: Witness, count: int, rule: str) -> list[tuple[int, int]]:
    """A sparse non-zero vector as (index, integer) pairs, scaled by a positive number."""
    indices, vector = witness
    require(all(0 <= i < count for i in indices), rule, "a vector has an index out of range")
    require(len(set(indices)) == len(indices) == len(vector), rule, "a vector needs one entry for each index")
    require(any(vector), rule, "a vector is zero")
    return list(zip(indices, over_one_denominator(vector)[0], strict=True))


def require_null(matrix: Matrix, count: int, vector: Witness, rule: str) -> None:
    pairs = weights(vector, count, rule)
    for i in range(count):
        total = combine((weight, matrix(i, j)) for j, weight in pairs)
        require(not total, rule, f"row {i} of the matrix times a null vector does not cancel")


def require_symmetric(matrix: Matrix, count: int, rule: str) -> None:
    spend(10 * count * count)
    for i in range(count):
        for j in range(i):
            require(matrix(i, j) == matrix(j, i), rule, f"the entries ({i}, {j}) and ({j}, {i}) differ")


def rule_v3_matrix_proof(matrix: Matrix, count: int, proof: MatrixProof) -> None:
    uses = Counter(i for vector in proof.null for i in vector.indices)
    require(len(proof.null) + len(proof.factor.rows) >= count, "V3", "the proof does not cover the matrix")
    require_symmetric(matrix, count, "V3")
    for vector in proof.null:
        require_null(matrix, count, vector, "V3")
        require(vector.vector[0], "V3", "a null vector starts with 0")
        require(uses[vector.indices[0]] == 1, "V3", "an eliminated index occurs in another null vector")
    kept = sorted(set(range(count)) - {vector.indices[0] for vector in proof.null})

    def block(i: int, j: int) -> Any:
        return matrix(kept[i], kept[j])

    if proof.factor.precision is None:
        proved = Exact(block, proof.factor).definite(len(kept))
    else:
        precisions = [LEAST_BITS, *working_bits(proof.factor.precision)]
        proved = any(Rounded(block, proof.factor, bits).definite(len(kept)) for bits in precisions)
    require(proved, "V3", "the factor does not show that the remaining block is positive definite")


def rule_v4_indefinite(matrix: Matrix, count: int, witness: Witness) -> None:
    pairs = weights(witness, count, "V4")
    spend(10 * len(pairs) ** 2)
    rows = ((u, combine((v, matrix(i, j)) for j, v in pairs)) for i, u in pairs)
    require(formal_sign(combine(rows)) < 0, "V4", "the witness's quadratic form is not negative")


def rule_v4_not_symmetric(matrix: Matrix, count: int, witness: Witness) -> None:
    shaped = len(witness.indices) == 2 and not witness.vector and all(0 <= i < count for i in witness.indices)
    require(shaped, "V4", "the witness must be a pair of indices, with no vector")
    i, j = witness.indices
    require(formal_sign(add(matrix(i, j), matrix(j, i), -1)), "V4", "the witness's two entries are equal")


REFUTATIONS = {"kernel-indefinite": rule_v4_indefinite, "kernel-not-symmetric": rule_v4_not_symmetric}


def rule_s1_undecided() -> None:
    raise Beyond("the result itself is undecided")


class MatrixCertificate:
    """What `certified-gp psd` writes."""

    def __init__(self, problem: Any, result: Any, evidence: Any) -> None:
        self.table = self.read_table(problem)
        self.count, self.matrix = len(self.table), entries(Kernel("matrix", table=self.table), [])
        fields(result, "result", "verdict witness message numbers")
        self.verdict = choice(result["verdict"], "verdict", VERDICTS)
        choice(result["numbers"], "numbers", READINGS)
        text(result["message"], "message")
        self.witness = nullable(read_witness)(result["witness"], "witness")
        self.proof = nullable(read_matrix_proof)(evidence, "evidence")

    @staticmethod
    def read_table(problem: Any) -> list[list[Any]]:
        rows = table(fields(problem, "problem", "format values")["values"], "values", number)
        if not rows or not all(len(row) == len(rows) and all(map(finite, row)) for row in rows):
            raise Malformed("the values must be a square table of finite numbers")
        return rows

    def rule_q1_same_problem(self, other: Any) -> None:
        require(self.read_table(other) == self.table, "Q1", "the matrices differ")

    def rule_m1_verdict(self) -> None:
        verdict, witness, proof = self.verdict, self.witness, self.proof
        psd, refuted = verdict.startswith("positive"), verdict in ("indefinite", "not-symmetric")
        require((proof is not None) == psd, "M1", "the proof does not suit the verdict")
        require((witness is not None) == refuted, "M1", "the witness does not suit the verdict")
        if proof:
            singular = verdict == "positive-semidefinite"
            require(bool(proof.null) == singular, "M1", "only a singular matrix has null vectors")
            rule_v3_matrix_proof(self.matrix, self.count, proof)
        elif not witness:
            rule_s1_undecided()
        elif verdict == "indefinite":
            require_symmetric(self.matrix, self.count, "M1")
            rule_v4_indefinite(self.matrix, self.count, witness)
        else:
            rule_v4_not_symmetric(self.matrix, self.count, witness)

    def plan(self, sieve: object) -> Plan:
        return [({"M1": f"the matrix is {self.verdict}"}, self.rule_m1_verdict)]
