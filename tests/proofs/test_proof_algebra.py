"""The algebraic steps of proofs/, with symbolic entries. proofs/README.md states what this does not show."""

from itertools import permutations

import pytest
import sympy as sp

sizes = pytest.mark.parametrize("n", [2, pytest.param(3, marks=pytest.mark.slow)])


def general(name, rows, columns=1):
    return sp.Matrix(rows, columns, lambda i, j: sp.Symbol(f"{name}{i}{j}", real=True))


def symmetric(name, n):
    return sp.Matrix(n, n, lambda i, j: sp.Symbol(f"{name}{min(i, j)}{max(i, j)}", real=True))


def inverse(matrix):
    return matrix.adjugate(method="berkowitz") / matrix.det(method="berkowitz")


def form(a, matrix, b):
    return (a.T * matrix * b)[0]


def assert_equal(left, right):
    difference = sp.Matrix([left - right])
    assert difference.applyfunc(lambda entry: sp.expand(sp.numer(sp.together(entry)))).is_zero_matrix


def test_the_comparison_can_fail():
    x = sp.Symbol("x")
    with pytest.raises(AssertionError):
        assert_equal((x**2 - 1) / (x - 1), x - 1)


def test_k1_rbf_periodic_and_tanimoto():
    x, y, s, n = sp.symbols("x y s n", real=True)
    assert_equal(-((x - y) ** 2) / 2, -(x**2) / 2 - y**2 / 2 + x * y)
    chord = (sp.cos(2 * x) - sp.cos(2 * y)) ** 2 + (sp.sin(2 * x) - sp.sin(2 * y)) ** 2
    assert_equal(chord.rewrite(sp.exp), (4 * sp.sin(x - y) ** 2).rewrite(sp.exp))
    assert_equal(s / (n - s), (s / n) / (1 - s / n))


def test_k1_the_rational_quadratic_is_a_mixture():
    alpha, s, tau = sp.symbols("alpha s tau", positive=True)
    integral = sp.integrate(tau ** (alpha - 1) * sp.exp(-tau * (1 + s)), (tau, 0, sp.oo))
    assert sp.simplify(integral / sp.gamma(alpha) * (1 + s) ** alpha) == 1


@pytest.mark.slow
@pytest.mark.parametrize("p", range(5))
def test_k1_the_closed_form_of_matern(p):
    z, nu, f = sp.Symbol("z", positive=True), p + sp.S.Half, sp.factorial
    definition = 2 ** (1 - nu) / sp.gamma(nu) * z**nu * sp.expand_func(sp.besselk(nu, z))
    terms = sum(f(p + i) / (f(i) * f(p - i)) * (2 * z) ** (p - i) for i in range(p + 1))
    assert sp.simplify(definition - sp.exp(-z) * f(p) / f(2 * p) * terms) == 0


@sizes
def test_k2_an_entrywise_product_of_rank_ones(n):
    a, b = general("a", n), general("b", n)
    both = a.multiply_elementwise(b)
    assert_equal((a * a.T).multiply_elementwise(b * b.T), both * both.T)


def test_k3_the_rational_squared_sines():
    assert [4 * sp.sin(sp.pi / k) ** 2 for k in (6, 4, 3, 2)] == [1, 2, 3, 4]


@sizes
def test_d2_and_p3_the_inverse_through_w(n):
    c, w = symmetric("c", n), general("w", n, n).lower_triangular()
    gram = (w * c * w.T).expand()
    # C⁻¹ = Wᵀ G⁻¹ W, with the determinant cleared.
    assert_equal(w.T * gram.adjugate(method="berkowitz") * w * c, w.det() ** 2 * c.det() * sp.eye(n))


@sizes
def test_d3_a_null_vector_changes_no_form(n):
    block, v, u, t = symmetric("a", n - 1), general("v", n - 1), general("u", n), sp.Symbol("t")
    spread = sp.eye(n - 1).row_join(v)
    matrix, null = spread.T * block * spread, (-v).col_join(sp.ones(1))
    assert_equal(matrix * null, sp.zeros(n, 1))
    assert_equal(form(u - t * null, matrix, u - t * null), form(u, matrix, u))


@sizes
def test_p1_the_variance_is_a_quadratic_form(n):
    c, k, prior = symmetric("c", n), general("k", n), sp.Symbol("prior")
    joint = c.row_join(k).col_join(k.T.row_join(sp.Matrix([prior])))
    adjugate, det = c.adjugate(), c.det()
    u = (-adjugate * k).col_join(sp.Matrix([det]))
    assert_equal(form(u, joint, u), det**2 * prior - det * form(k, adjugate, k))


@pytest.mark.parametrize("first_noise", [sp.Symbol("s0"), 0])
def test_p2_two_observations_of_a_site_merge(first_noise):
    kernel, k, r, (second_noise, other) = (
        symmetric("K", 2),
        general("k", 2),
        general("r", 3),
        sp.symbols("s1 s2"),
    )
    sites = [0, 0, 1]
    whole = kernel[sites, sites] + sp.diag(first_noise, second_noise, other)
    total = first_noise + second_noise
    merged = kernel + sp.diag(first_noise * second_noise / total, other)
    residuals = sp.Matrix([(second_noise * r[0] + first_noise * r[1]) / total, r[2]])
    assert_equal(form(k[sites, :], inverse(whole), r), form(k, inverse(merged), residuals))


def test_c1_the_two_squarings():
    d, a, b = sp.symbols("d a b")  # a = √p and b = √q
    w = a**2 + b**2 - d**2
    assert_equal((a - b) ** 2 - d**2, w - 2 * a * b)
    assert_equal((w - 2 * a * b) * (w + 2 * a * b), w**2 - 4 * a**2 * b**2)


@pytest.mark.parametrize("order", list(permutations(range(3)))[1:4])
def test_c2_symmetric_candidates_have_one_shift_and_drop(order):
    q, k = sp.eye(3)[list(order), :], general("k", 3)
    c = sum((q**i * symmetric("c", 3) * q.T**i for i in range(6)), sp.zeros(3))
    r = sum((q**i * general("r", 3) for i in range(6)), sp.zeros(3, 1))
    adjugate = c.adjugate()
    assert_equal(form(q * k, adjugate, r), form(k, adjugate, r))
    assert_equal(form(q * k, adjugate, q * k), form(k, adjugate, k))


@sizes
def test_c3_and_l1_differences(n):
    precision, a, b = symmetric("p", n), general("a", n), general("b", n)
    assert_equal(form(a, precision, a) - form(b, precision, b), form(a - b, precision, a + b))
    s, root = sp.symbols("s root")
    assert_equal(root - s, (root**2 - s**2) / (root + s))


@sizes
def test_f13_the_second_order_form(n):
    c, (a, b, wa, wb) = symmetric("c", n), (general(name, n) for name in ("a", "b", "u", "v"))
    ra, rb, adjugate = a - c * wa, b - c * wb, c.adjugate()
    assert_equal(form(a, adjugate, b), c.det() * (wa.dot(b) + wb.dot(ra)) + form(ra, adjugate, rb))


def test_g5_the_inverse_to_third_order():
    e = sp.Symbol("e")  # every term is a function of E, so they commute
    assert_equal(1 / (1 + e), 1 - e + e**2 - e**3 / (1 + e))


def test_pesc_lemma_2_woodbury():
    p, b = symmetric("p", 2), general("b", 2, 2)
    left = sp.eye(2) - b * inverse(p + b.T * b) * b.T
    assert_equal(left * (sp.eye(2) + b * inverse(p) * b.T), sp.eye(2))


def test_pesc_lemma_3_the_derivatives_of_q():
    k, mu, a, b = symmetric("k", 2), general("mu", 2), general("a", 2), general("b", 2)
    w = inverse(sp.eye(2) + k * sp.diag(*a)) * k
    m, v = mu + w * (b - sp.diag(*a) * mu), w.diagonal().T
    assert_equal(m.jacobian(b), w)
    assert_equal(m.jacobian(a), -w * sp.diag(*m))
    assert_equal(v.jacobian(a), -w.multiply_elementwise(w))
