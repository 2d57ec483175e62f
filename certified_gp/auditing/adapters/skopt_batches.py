"""The batches of scikit-optimize's `ask(n_points)`.

It copies the optimiser, and asks the copy for one point at a time. After each it tells the copy a made-up
value, the "constant lie". So every point of a batch has a model of its own, which the library throws away.
"""

import copy
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from certified_gp.auditing.adapters.base import Picks
from certified_gp.auditing.adapters.common import UnsupportedModelError, surrounded
from certified_gp.numbers.exact.arrays import Floats

_LIES: dict[str, Any] = {"cl_min": np.min, "cl_mean": np.mean, "cl_max": np.max}
# The model and the point of each watched optimiser's latest pick, which `ask` repeats until the next `tell`.
_LATEST: WeakKeyDictionary[Any, tuple[Any, Any]] = WeakKeyDictionary()


def state_of(optimizer: Any) -> Any:
    """A copy that no watcher sees, and that shares nothing which `ask` or `tell` changes."""
    state = copy.copy(optimizer)
    own = {name: value for name, value in vars(state).items() if not hasattr(type(state), name)}
    lists = {name: list(own[name]) for name in ("Xi", "yi", "models")}
    state.__dict__ = {**own, **lists, "rng": copy.deepcopy(optimizer.rng), "cache_": {}}
    return state


@contextmanager
def kept_picks(optimizer: Any) -> Iterator[Picks]:
    """It keeps the optimiser's state at each point that a model picks meanwhile."""
    kept: list[tuple[str, Any]] = []

    def asking(asked: Any, ask: Callable[[], Any]) -> Any:
        state = None
        with suppress(Exception):
            state = state_of(asked) if asked.models and asked._n_initial_points <= 0 else None
        point = ask()
        if state is not None and _LATEST.get(asked) != (made := (state.models[-1], list(point))):
            _LATEST[asked] = made
            kept.append((label := f"x_iters[{len(state.Xi)}]", partial(dict, model=state, label=label)))
        return point

    with ExitStack() as hooks:

        def copying(make: Callable[..., Any], *given: Any, **named: Any) -> Any:
            liar = make(*given, **named)
            hooks.enter_context(surrounded(liar, "_ask", partial(asking, liar)))
            return liar

        hooks.enter_context(surrounded(optimizer, "_ask", partial(asking, optimizer)))
        hooks.enter_context(surrounded(optimizer, "copy", copying))
        yield lambda _: kept


def asked_batch(optimizer: Any) -> Iterator[tuple[int, Floats, Callable[[], Any]]]:
    """Each point of the latest batch, if none was told yet: its position, its inputs, and `_before` it."""
    for (_, strategy), batch in optimizer.cache_.items():
        for position, point in enumerate(optimizer.space.transform(batch).astype(float)):
            yield position, point, partial(_before, optimizer, batch[:position], _LIES[strategy])


def _before(optimizer: Any, earlier: list[Any], lie: Callable[[Any], Any]) -> Any:
    """The copy's state after the `earlier` points, or None if it had no model. Seeded fits repeat."""
    from sklearn.base import clone

    state, model = state_of(optimizer), optimizer.base_estimator_
    for point in earlier:
        state.Xi.append(point)
        state.yi.append(lie(state.yi) if state.yi else 0.0)
    if model is None or len(state.yi) < max(state.n_initial_points_, 1):
        return None
    if getattr(model, "n_restarts_optimizer", 0) and model.random_state is None:
        raise UnsupportedModelError(
            "the models of this batch are gone, and their fits had no random_state, so they cannot be made "
            "again; call Recorder(path).watch(optimizer) before ask()"
        )
    state.models, state.avoid_duplicates = [clone(model).fit(state.space.transform(state.Xi), state.yi)], True
    return state
