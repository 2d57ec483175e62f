"""python -S -m certified_gp.checker CERTIFICATE"""

import argparse
import json
import sys

from . import check


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="python -m certified_gp.checker",
        description="Verify a certificate. Exits 0 if proved, 1 if refuted, 2 if malformed, 7 if undecided.",
    )
    parser.add_argument("certificate")
    parser.add_argument("--json", action="store_true", help="print one JSON value")
    parser.add_argument(
        "--problem", metavar="FILE", help="a self-contained JSON problem that it must be about"
    )
    parser.add_argument("--effort", type=float, default=1, help="multiply the budget by this")
    arguments = parser.parse_args()
    report = check(arguments.certificate, problem=arguments.problem, effort=arguments.effort)
    text = json.dumps(report.to_dict()) if arguments.json else str(report)
    print(text.encode(sys.stdout.encoding, "backslashreplace").decode(sys.stdout.encoding))
    return report.exit_code


sys.exit(main())
