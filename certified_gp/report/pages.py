"""Rendering the templates. Every value is escaped, and a page's policy lets it fetch nothing."""

import base64
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from typing import Any, Literal, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from certified_gp.report.charts import Chart
from certified_gp.report.text import visible

Tone = Literal["good", "calm", "open", "bad"]
PAGE_ROWS, NOTEBOOK_ROWS = 300, 20


class Toned(NamedTuple):
    text: str
    tone: Tone


class Note(NamedTuple):
    heading: str
    text: str
    remedy: str = ""


class Frame(NamedTuple):
    """One position of a page's slider. `layout` is the CSS class that arranges its charts."""

    title: str
    sentence: str
    charts: Sequence[Chart] = ()
    layout: str = ""


class Stepper(NamedTuple):
    """`first` is the position that is shown on opening."""

    frames: Sequence[Frame]
    first: int
    about: str


@dataclass(frozen=True)
class PageTable:
    """A row of None stands for the `omitted` ones. The columns at `words` hold text, and the rest numbers."""

    columns: Sequence[str]
    rows: Sequence[Sequence[str | Toned] | None]
    omitted: int = 0
    words: Sequence[int] = ()
    note: str = ""


@dataclass(frozen=True)
class Overview:
    """What a page and a notebook both show. `figures` are each a name, a value and a detail.

    `upcoming` lists the experiments to run next.
    """

    subject: str
    verdict: str
    tone: Tone
    message: str
    steps: PageTable
    proved: Sequence[str]
    not_proved: Sequence[str]
    reason: str = ""
    advice: Sequence[str] = ()
    description: str = ""
    figures: Sequence[tuple[str, str, str]] = field(default_factory=list)
    findings: Sequence[Note] = field(default_factory=list)
    upcoming: PageTable | None = None


def render(template: str, overview: Overview, **context: Any) -> str:
    return _environment().get_template(template).render(overview=overview, **context)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("certified_gp.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: visible(value) if type(value) is str else value,
    )
    folder = files("certified_gp.report") / "templates"
    style, script = ((folder / name).read_text(encoding="utf-8") for name in ("page.css", "stepper.js"))
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    environment.globals.update(style=Markup(style), script=Markup(script), script_digest=Markup(digest))
    return environment
