"""A posterior that was conditioned on a frame matches columns by name."""

import numpy as np
import pytest

import certified_gp as cgp
from certified_gp.numbers.exact.column_names import column_order, positions_of

K = cgp.kernels
X, POINTS = np.random.default_rng(0).random((2, 6, 3))
KERNEL = K.Matern(2.5, [0.2, 0.7, 3]) + K.Periodic(1, [1, 2], dims=[2, 0]) * K.Polynomial(2, 1, dims=[1])
GP = cgp.GP(KERNEL, 0.01, mean=lambda point: point[0])


@pytest.fixture(params=["pandas", "polars"])
def frame(request):
    library = pytest.importorskip(request.param)

    def make(values, names="abc"):
        return library.DataFrame(
            {n: values[:, "abc".index(n)] if n in "abc" else ["text"] * 6 for n in names}
        )

    make.unnamed = library.DataFrame
    return make


@pytest.mark.parametrize("names", ["abc", "cab", "bxca"])
def test_columns_are_matched_by_name(frame, names):
    plain, named = (GP.condition(x, X[:, 1]) for x in (X, frame(X)))
    points = frame(POINTS, names)
    assert named.predict(points) == plain.predict(POINTS)
    assert named.covariance(points, frame(X, "cba")) == plain.covariance(POINTS, X)
    assert cgp.choose(named, "ei", points) == cgp.choose(plain, "ei", POINTS)


def test_columns_without_names_are_matched_by_position(frame):
    expected = GP.condition(X, X[:, 1]).predict(POINTS)
    for x, points in [(frame(X), POINTS), (X, frame(POINTS)), (frame(X), frame.unnamed(POINTS))]:
        assert GP.condition(x, X[:, 1]).predict(points) == expected
    unnamed = GP.condition(frame.unnamed(X), X[:, 1])
    assert unnamed.predict(frame(POINTS)) == expected
    with pytest.raises(cgp.InputError, match="3 coordinates"):
        unnamed.predict(frame.unnamed(np.ones((2, 4))))


def test_a_missing_column_is_named(frame):
    with pytest.raises(cgp.InputError, match="points: there is no column 'b'"):
        GP.condition(frame(X), X[:, 1]).predict(frame(POINTS, "axc"))


def test_rows_and_repeated_names_of_pandas():
    pandas = pytest.importorskip("pandas")
    x = pandas.DataFrame(X, columns=list("abc"))
    model = GP.condition(x, X[:, 1])
    assert model.predict([x.iloc[0][["c", "a", "b"]], x.iloc[1]]) == model.predict(X[:2])
    with pytest.raises(cgp.InputError, match="two columns have one name"):
        model.predict(x[["a", "b", "c", "a"]])


def test_a_constraint_takes_the_columns_of_the_objective(frame):
    objective, order = GP.condition(frame(X), X[:, 1]), [1, 2, 0]
    cost = GP.condition(frame(X, "bca"), X[:, 2])
    found = cost.in_columns_of(objective).predict(POINTS)
    for values, expected in zip(found, cost.predict(POINTS[:, order]), strict=True):
        assert all(a.overlaps(b) and a.width < 1e-12 for a, b in zip(values, expected, strict=True))

    round_gp = cgp.GP(K.RBF(0.5), 0.01)

    def choice(x, points):
        limit = cgp.Constraint(round_gp.condition(x, X[:, 2]), high=0.5)
        return cgp.choose(objective, "ei", points, constraints=[limit])

    expected = choice(X, POINTS)
    for other in (choice(frame(X, "bca"), POINTS), choice(X, frame(POINTS, "cab"))):
        assert other.index == expected.index
        assert other.score.overlaps(expected.score)
    with pytest.raises(cgp.InputError, match="the 3 columns of the objective"):
        choice(frame(X, "ab"), POINTS)


def test_an_exact_name_comes_before_one_in_another_letter_case():
    assert column_order(["T", "time"], ["t", "T"]) == [1, 0]
    assert positions_of(["T", "Dose"], ["dose ", "t", "T"]) == [2, 0]
    with pytest.raises(cgp.InputError, match="two columns have one name"):
        positions_of(["Dose"], ["dose", "DOSE"])
