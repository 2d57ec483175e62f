"""Recording the steps of the user's own loop, to be audited later."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import partial, update_wrapper
from inspect import signature
from pathlib import Path
from typing import Any, Self, Unpack

from certified_gp.api.audit import Audit, LogPath, audit_logs
from certified_gp.auditing.adapters.base import Picks
from certified_gp.auditing.adapters.common import first_distinct, message_of, reading
from certified_gp.auditing.adapters.registry import adapter_for
from certified_gp.auditing.capture import Options, capture, require_known
from certified_gp.formats.audit_log import LogWriter
from certified_gp.numbers.exact.errors import InputError


class Recorder:
    """Appends one line to a log for each step. Keywords are those of `audit`, and hold for every step.

    Used in a `with` block, it also logs the warnings that the loop shows between steps, such as those of a
    fit. They are still shown.
    """

    def __init__(self, path: LogPath, **options: Unpack[Options]) -> None:
        require_known(options)
        self._writer, self._options = LogWriter(Path(path)), options
        self._warnings: list[str] = []
        self._listening = ExitStack()

    @property
    def path(self) -> Path:
        return self._writer.path

    def record(self, model: Any, candidates: Any = None, **options: Unpack[Options]) -> None:
        """Log the model as it is now. Call it after the pick is made, and before the next fit."""
        merged = self._options.copy()
        if any(options.get(name) is not None for name in ("kappa", "beta", "acquisition")):
            merged.update({"kappa": None, "beta": None, "acquisition": None})
        merged.update(options)
        for snapshot in capture(model, candidates, merged):
            heard = first_distinct([*snapshot.library.warnings, *self._warnings])
            self._writer.append(replace(snapshot, library=replace(snapshot.library, warnings=heard)))
        self._warnings.clear()

    def watch(self, optimizer: Any) -> Self:
        """Log every later pick of an optimiser, without changing any.

        It takes Ax's `Client`, scikit-optimize's `Optimizer` or a `BayesianOptimization`. It lasts until the
        end of a `with` block on the recorder, or else as long as the optimiser. A pickled or deep copy of the
        optimiser is not watched.
        """
        if not hasattr(optimizer, name := adapter_for(optimizer).picker):
            raise InputError(
                "watch takes Ax's Client, scikit-optimize's Optimizer or a BayesianOptimization; for others, "
                "call record"
            )
        if isinstance(getattr(optimizer, name), _Watched):
            raise InputError("a recorder already watches this optimiser")
        method = _Watched(self, optimizer, getattr(optimizer, name))
        if name in vars(optimizer):
            self._listening.callback(setattr, optimizer, name, vars(optimizer)[name])
        else:
            self._listening.callback(delattr, optimizer, name)
        setattr(optimizer, name, method)
        return self

    def wrap(self, optimize: Callable[..., Any]) -> Callable[..., Any]:
        """BoTorch's `optimize_acqf`, `optimize_acqf_mixed` or `optimize_acqf_discrete`, logging each pick.

        The function takes and returns what the original does, and the domain is read from its arguments. A
        batch is one step if it was chosen jointly, and otherwise a step for each point. A function that is
        wrapped already is logged by this recorder instead, so a notebook's cell can be run again.

        The call decides what is judged:

        - `bounds`, `fixed_features`, `fixed_features_list`, linear constraints: The pick, against exactly
          the points that these allow. So a trust region needs no further line.
        - `choices`, `X_avoid`, `unique`: The pick, against the choices that were left. An index in the
          result is a row of `choices`.
        - q > 1 with `sequential=True`, or in the other two optimisers: Each point as a step of its own, with
          the pending points and the draws that the rule had then.
        - q > 1 otherwise, or a q × d tensor as `chosen=`: The whole batch as one step. Its score is
          enclosed, and a better batch proves a miss. It is never proved good. `chosen_x` and `best_x` hold
          all q points.
        - `return_best_only=False`: The restart with the best score.
        - nonlinear constraints, `post_processing_func`, your own `gen_candidates`, constraints between the
          points of a batch, or fixed features whose columns vary along the list: These narrow the domain in
          a way that the log cannot state. A pick that is good in the wider box is proved good, and any other
          is `undecided`, since a better point may not be allowed. If the post-processing rounds some columns,
          call `record` with a `Box` that states them as integers, in place of `wrap`.
        """
        from certified_gp.auditing.adapters.botorch_optimizers import require_optimizer

        if isinstance(optimize, partial):
            return partial(self.wrap(optimize.func), *optimize.args, **optimize.keywords)
        require_optimizer(original := optimize.__wrapped__ if isinstance(optimize, _Wrapped) else optimize)
        return _Wrapped(self, original)

    @contextmanager
    def guard(self, label: str = "", *, withdraws: bool = False) -> Iterator[None]:
        """Put this around `record`, so that a pick which cannot be read does not cost you a run.

        An error inside becomes a warning, and a line of the log that an audit counts as an undecided pick.
        With `withdraws`, that line takes the place of the last one with the same label.
        """
        try:
            yield
        except Exception as error:
            reason = str(error) if isinstance(error, InputError) else message_of(error)
            # The log itself may be what failed.
            with suppress(InputError):
                self._writer.append_gap(label, reason, withdraws)
            warnings.warn(
                f"{label.capitalize() or 'A pick'} is missing from {self.path}: {reason}", stacklevel=3
            )

    def _logged(
        self,
        call: Callable[[], Any],
        watching: Callable[[], AbstractContextManager[Picks]],
        explaining: Callable[[], AbstractContextManager[Any]] = nullcontext,
    ) -> Any:
        """The result of an optimiser's call, whose picks are logged. Only its own errors are raised."""
        picks: Picks | None = None
        with ExitStack() as hooks:
            with self.guard(), explaining():
                picks = hooks.enter_context(watching())
            result = call()
        with self.guard(), explaining():
            for label, read in () if picks is None else picks(result):
                with self.guard(label):
                    arguments = read()
                    titles = self._options.get("label"), arguments.pop("label", "")
                    self.record(**arguments, label=", ".join(map(str, filter(None, titles))))
        return result

    def audit(self, **options: Any) -> Audit:
        """Audit the whole log, with the keywords of `audit_logs`."""
        return audit_logs(self.path, **options)

    def __enter__(self) -> Self:
        self._listening.enter_context(warnings.catch_warnings())
        show = warnings.showwarning

        def keep_and_show(message: Warning | str, category: type[Warning], *rest: Any, **named: Any) -> None:
            self._warnings.append(message_of(category(message) if isinstance(message, str) else message))
            show(message, category, *rest, **named)

        warnings.showwarning = keep_and_show
        return self

    def __exit__(self, *error: object) -> None:
        self._listening.close()

    def __getstate__(self) -> dict[str, Any]:
        """A copy appends to the same log, and watches nothing."""
        return {**vars(self), "_listening": ExitStack()}

    def __repr__(self) -> str:
        return f"Recorder({str(self.path)!r})"


class _Watched:
    """It stands in for an optimiser's method that makes picks."""

    def __init__(self, recorder: Recorder, optimizer: Any, method: Callable[..., Any]) -> None:
        self._recorder, self._optimizer, self.__wrapped__ = recorder, optimizer, method

    def __call__(self, *given: Any, **named: Any) -> Any:
        watching = partial(adapter_for(self._optimizer).watching, self._optimizer)
        call = partial(self.__wrapped__, *given, **named)
        return self._recorder._logged(call, watching, partial(reading, self._optimizer))

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy of the optimiser gets its own plain method, and a pickle needs nothing of ours."""
        kind = type(self._optimizer)
        return partial, (getattr(kind, adapter_for(self._optimizer).picker), self._optimizer)


class _Wrapped:
    """It stands in for one of BoTorch's optimisers."""

    __wrapped__: Callable[..., Any]

    def __init__(self, recorder: Recorder, optimize: Callable[..., Any]) -> None:
        update_wrapper(self, optimize)
        self._recorder = recorder

    def __call__(self, *given: Any, **named: Any) -> Any:
        from certified_gp.auditing.adapters.botorch_optimizers import watching

        bound = signature(self.__wrapped__).bind(*given, **named)
        return self._recorder._logged(partial(self.__wrapped__, *given, **named), partial(watching, bound))
