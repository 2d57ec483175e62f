"""Hypothesis strategies for problem files small enough for `literal`, with many ties and singularities."""

from hypothesis import strategies as st

values = st.sampled_from(["0", "1", "-1", "2", "1/2", "-0.3", "1/3"])
scales = st.sampled_from(["1", "2", "0.7", "3/2"])
coordinates = st.sampled_from(["-2", "-1", "0", "1", "2", "1/2", "0.3"])


def _kernel(kind, **parameters):
    return st.fixed_dictionaries({"type": st.just(kind), "variance": scales, **parameters})


@st.composite
def gram_tables(draw, size):
    rank = draw(st.integers(1, size))
    rows = draw(
        st.lists(st.lists(st.integers(-2, 2), min_size=rank, max_size=rank), min_size=size, max_size=size)
    )
    return [[sum(a * b for a, b in zip(x, y, strict=True)) for y in rows] for x in rows]


def kernels(size, dimension, rational):
    lengthscale = scales | st.lists(scales, min_size=dimension, max_size=dimension)
    leaves = [
        _kernel("rational_quadratic", lengthscale=lengthscale, alpha=st.integers(1, 2)),
        _kernel("polynomial", degree=st.integers(0, 3), offset=st.sampled_from(["0", "1"])),
        _kernel("tanimoto"),
        _kernel("constant"),
        st.fixed_dictionaries({"type": st.just("matrix"), "values": gram_tables(size)}),
    ]
    if not rational:
        leaves = [
            _kernel("rbf", lengthscale=lengthscale),
            _kernel("rbf", lengthscale=scales, dims=st.just([dimension - 1])),
            _kernel("matern", lengthscale=lengthscale, nu=st.sampled_from(["1/2", "3/2", "5/2"])),
            _kernel("rational_quadratic", lengthscale=lengthscale, alpha=st.just("0.75")),
            _kernel("periodic", lengthscale=lengthscale, period=st.sampled_from(["2", "3", "1.7"])),
            _kernel("exp_sine_squared", lengthscale=scales, period=st.just("2.5"), dims=st.just([0])),
            *leaves[1::3],
        ]
    leaf = st.one_of(leaves)
    pair = st.lists(leaf, min_size=2, max_size=2)
    combined = st.fixed_dictionaries({"type": st.sampled_from(["sum", "product"]), "kernels": pair})
    return st.booleans().flatmap(lambda alone: leaf if alone else combined)


@st.composite
def problems(draw, rational=False, options=False, noises=("1/100", "1", "0")):
    size, dimension = draw(st.integers(2, 6)), draw(st.integers(1, 2))

    def each(strategy, count=size):
        return st.lists(strategy, min_size=count, max_size=count)

    observation = st.fixed_dictionaries({"index": st.integers(0, size - 1), "y": values})
    initial = draw(st.lists(observation, max_size=3))
    problem = {
        "format": "certified-gp/problem/1",
        "candidates": draw(each(each(coordinates, dimension))),
        "mean": draw(values | each(values)),
        "kernel": draw(kernels(size, dimension, rational)),
        "noise_variance": draw(st.sampled_from(noises)),
        "horizon": len(initial) + draw(st.sampled_from([2, 3, 1, 0])),
        "coefficients": draw(st.sampled_from(["2", "1", "0", {"beta": "2"}, {"schedule": "gp-ucb"}])),
        "initial": initial,
        "oracle": {"type": "table", "values": draw(each(values))},
    }
    if options:
        choices = {
            "minimize": st.just(True),
            "no_repeats": st.just(True),
            "selectable": st.integers(1, size),
            "added_variance": scales | each(scales),
        }
        problem["options"] = draw(st.fixed_dictionaries({}, optional=choices))
        for item in initial[: draw(st.integers(0, 2))]:
            item["noise_variance"] = draw(st.sampled_from(["0", "1/4"]))
    return problem
