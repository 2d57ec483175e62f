"""`certified-gp tell --from`."""

from dataclasses import asdict
from pathlib import Path

from certified_gp.api.plates import SheetReceipt, listed_rows
from certified_gp.api.search import Search
from certified_gp.cli.common import print_json, print_text
from certified_gp.formats.journal import JournalFile
from certified_gp.formats.problem_file import load_problem
from certified_gp.numbers.exact.errors import InputError
from certified_gp.numbers.exact.scalars import counted


def search_for(journal: Path, problem: Path | None) -> Search:
    """With the problem named, results may be told before the first `ask`, and start the journal."""
    if problem is None:
        if not journal.exists():
            raise InputError(f"there is no journal {journal}; to start one, name the problem with --problem")
        file = JournalFile(journal)
        problem = file.path.parent / file.header.problem if file.header and file.header.problem else None
        if problem is None or not problem.exists():
            raise InputError(f"{journal} cannot find its problem file; name it with --problem")
    return Search(load_problem(problem), journal, problem_file=problem)


def show_receipt(receipt: SheetReceipt, sheet: Path, waiting: list[int], as_json: bool) -> None:
    if as_json:
        print_json({**asdict(receipt), "waiting": waiting})
        return
    answered = len(receipt.answered)
    accounts = [
        (receipt.answered, f"Recorded the value{'s' * (answered > 1)} of {counted(answered, 'pick')}."),
        (receipt.unplanned, "Recorded as unplanned, since no pick was waiting there: {}."),
        (receipt.corrected, "Corrected: {}."),
        (receipt.failed, "Gave up as failed: {}."),
        (receipt.unchanged, f"Passed over {counted(len(receipt.unchanged), 'row')} with nothing new."),
        (receipt.rounded, "Matched by inputs that were rounded or respelled: {}."),
    ]
    lines = [text.format(listed_rows(rows)) for rows, text in accounts if rows]
    left = f"Still waiting: {counted(len(waiting), 'pick')}." if waiting else "No pick is waiting."
    print_text("\n".join([*(lines or [f"No row of {sheet} has a result."]), left]))
