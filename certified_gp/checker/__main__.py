"""python -S -m certified_gp.checker CERTIFICATE"""

import argparse
import json
import os
import sys

from . import check
from .printing.report import terminal_progress


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="python -m certified_gp.checker",
        description="Verify a certificate. Exits 0 if proved, 1 if refuted, 2 if malformed, 7 if undecided.",
    )
    parser.add_argument("certificate")
    parser.add_argument("--json", action="store_true", help="print one JSON value")
    parser.add_argument("--problem", metavar="FILE", help="a self-contained JSON problem it must be about")
    parser.add_argument("--effort", type=float, default=1, help="multiply the budget by this")
    parser.add_argument("--plain", action="store_true", help="load none of the fast path, and be slower")
    parser.add_argument(
        "--verbose", action="store_true", help="list every pick, and each claim with its rule"
    )
    options = vars(parser.parse_args())
    as_json, verbose = options.pop("json"), options.pop("verbose")
    with terminal_progress() as progress:
        report = check(**options, progress=progress)
    text = json.dumps(report.to_dict()) if as_json else report.text(verbose)
    try:
        print(text.encode(sys.stdout.encoding, "backslashreplace").decode(sys.stdout.encoding), flush=True)
    except BrokenPipeError:  # exit as a shell expects, since 1 would mean refuted
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    return report.exit_code


sys.exit(main())
