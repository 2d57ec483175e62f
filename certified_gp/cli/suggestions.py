"""What `ask` prints about an open campaign."""

import shlex
from pathlib import Path

from certified_gp.api.search import Search
from certified_gp.cli.answers import coordinates
from certified_gp.numbers.exact.scalars import counted
from certified_gp.report import campaign_text, names
from certified_gp.status import Reason


def suggestions(search: Search, picks: list[int], count: int, journal: Path, sheet: Path | None) -> list[str]:
    problem, outlook = search.problem, search.outlook()
    lines = []
    for number, index in enumerate([] if sheet else picks, len(search.trace) + 1):
        # Unplanned experiments may have used up the horizon while a pick waited.
        lines.append(f"Observation {number} of {max(int(problem.horizon), number)}: candidate {index}")
        lines += coordinates(problem, index)
        if (prediction := outlook.waiting[index]) is not None:
            predicted = f"{names.target(problem)} = {prediction}"
            lines.append(f"  The model predicts {predicted} (one standard deviation, with noise).")
    if len(picks) < count:
        lines.append(f"Only {len(picks)} of the {count} picks can be made{_why_short(search)}")
    lines += campaign_text.progress(problem, search.trace, outlook)
    if outlook.assumption:
        lines.append(campaign_text.assumed(problem, outlook.assumption))
    if sheet is not None:
        command = shlex.join(["certified-gp", "tell", "--journal", str(journal), "--from", str(sheet)])
        wrote = f"Wrote {counted(len(search.waiting), 'pick')} to {sheet}."
        return [wrote, *lines, f"Fill in each result, or the word failed, and record them with: {command}"]
    if others := [str(pick.index) for pick in search.waiting[len(picks) :]]:
        lines.append(f"These candidates are waiting too: {', '.join(others)}.")
    which, index_text = ("it", str(picks[0])) if len(picks) == 1 else ("each", "CANDIDATE")
    command = f"certified-gp tell --journal {shlex.quote(str(journal))} --index {index_text} --y VALUE"
    return [*lines, f"Record {which} with: {command}"]


def _why_short(search: Search) -> str:
    reason = search.halt and search.halt.reason
    if reason is Reason.HORIZON_REACHED:
        return (
            f", because they fill the horizon of {search.problem.horizon}. To go on after that, raise it and "
            "start a new journal with --start-from."
        )
    if reason is Reason.NO_ELIGIBLE_CANDIDATE:
        return ", because no other candidate is left to pick."
    return " before these are answered."
