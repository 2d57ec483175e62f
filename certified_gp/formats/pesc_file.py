"""PESC files. Docstrings of the parts become the descriptions in the JSON Schema."""

from pathlib import Path
from typing import Any, Literal

from pydantic import ConfigDict, Field

from certified_gp.domains.candidates import Candidates
from certified_gp.formats import problem_schema as schema
from certified_gp.formats.documents import load_document
from certified_gp.formats.problem_file import PartReader, require_format
from certified_gp.formats.schemas import Part, Real, Unrounded, Whole, reading_of, validated
from certified_gp.numbers.exact.errors import located
from certified_gp.pesc.problem import FORMAT, PescProblem, Task


class HyperparameterSample(Part):
    """Replaces some of a task's kernel, mean and noise variance."""

    kernel: schema.KernelSpec | None = None
    mean: schema.MeanSpec | None = None
    noise_variance: Real | None = None


class TaskSpec(Part):
    """The objective, which is minimised, or a constraint, which must be 0 or more."""

    name: str = ""
    kernel: schema.KernelSpec
    mean: schema.MeanSpec | None = None
    noise_variance: Real
    initial: list[schema.ObservationSpec] = Field(default=[])
    oracle: schema.OracleSpec | None = None
    hyperparameter_samples: list[HyperparameterSample] = Field(
        default=[], description="All such lists must have the same length."
    )


class PescLimits(schema.Limits):
    """Budgets. max_precision is in bits (default 2,048), and max_sweeps is for each run of EP (1,000)."""

    max_sweeps: Whole | None = None


class PescFile(Part):
    """A constrained minimisation problem for PESC. Numbers are read as in a problem file."""

    model_config = ConfigDict(title="certified-gp PESC problem")

    format: Literal["certified-gp/pesc/1"] = "certified-gp/pesc/1"
    json_schema: str | None = Field(default=None, alias="$schema", description="For editors; never fetched.")
    description: str = ""
    numbers: Literal["exact", "binary64", "binary32"] = "exact"
    candidates: schema.CandidatesSpec
    one_hot: list[int | str] = Field(default=[], description="Text columns, by position or by name.")
    objective: TaskSpec
    constraints: list[TaskSpec] = Field(default=[])
    minimizers: list[Whole] | None = Field(
        default=None,
        description="The indices of the candidates to use as x*, in place of sampled ones. A run uses "
        "them for its first step only.",
    )
    samples: Whole | None = Field(
        default=None, description="How many x* to draw for each hyperparameter sample. The default is 10."
    )
    seed: Whole | None = Field(default=None, description="The seed of the draws. The default is 0.")
    sampler: Literal["auto", "exact", "features"] | None = Field(
        default=None,
        description="`exact` draws all candidates jointly, and `features` uses random Fourier features. "
        "The default, `auto`, takes features for a stationary kernel on more than 1,000 "
        "candidates.",
    )
    features: Whole | None = Field(
        default=None, description="How many random features. The default is 1,000."
    )
    steps: Whole | None = Field(default=None, description="The picks of a run. The default is 20.")
    decoupled: bool | None = Field(
        default=None, description="A step of a run observes only one task. The default is false."
    )
    opening: Whole | None = Field(
        default=None,
        description="A decoupled run observes the objective until it has this many inputs. The default is 3.",
    )
    confidence: Unrounded | None = Field(
        default=None,
        description="The probability with which a recommendation meets each constraint. The default is "
        "0.975.",
    )
    limits: PescLimits | None = None


def load_pesc(path: str | Path) -> PescProblem:
    """Read a JSON or TOML PESC file. Whether it is admissible is for `score` or `run` to say."""
    document = load_document(path)
    with located(str(path)):
        return pesc_from_dict(document, Path(path).parent)


def pesc_from_dict(document: Any, base_folder: str | Path | None = None) -> PescProblem:
    """The problem that a parsed file holds. A file without a format is of the first version."""
    if not isinstance(document, dict) or "format" in document:
        require_format(document, FORMAT)
    parts = PartReader(None if base_folder is None else Path(base_folder), reading_of(document))
    spec = validated(PescFile, document, parts.reading)
    candidates = parts.candidates(spec.candidates, spec.one_hot)
    arguments = dict(spec) | dict(spec.limits or {})
    for key in ("format", "json_schema", "one_hot", "limits"):
        del arguments[key]
    arguments["candidates"] = candidates
    arguments["objective"] = _task(spec.objective, "objective", parts, candidates)
    arguments["constraints"] = [
        _task(each, f"constraints[{k}]", parts, candidates) for k, each in enumerate(spec.constraints)
    ]
    return PescProblem(**_present(arguments))


def _present(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _task(spec: TaskSpec, place: str, parts: PartReader, candidates: Candidates) -> Task:
    with located(place):
        samples = []
        for position, sample in enumerate(spec.hyperparameter_samples):
            with located(f"hyperparameter_samples[{position}]"):
                given = {
                    "kernel": None if sample.kernel is None else parts.kernel(sample.kernel),
                    "mean": None if sample.mean is None else parts.mean(sample.mean),
                    "noise_variance": sample.noise_variance,
                }
            samples.append(_present(given))
        return Task(
            name=spec.name,
            kernel=parts.kernel(spec.kernel),
            mean=parts.mean(spec.mean),
            noise_variance=spec.noise_variance,
            initial=parts.initial(spec.initial, candidates),
            oracle=parts.oracle(spec.oracle, candidates),
            hyperparameter_samples=samples,
        )
