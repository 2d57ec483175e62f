"""Writes reports/campaigns.md. Name some sections to measure those again, and keep the text of the others."""

import argparse
import importlib
import logging
import tempfile
from pathlib import Path

from measuring import HERE, TABLES, write
from threadpoolctl import threadpool_limits

SECTIONS = {
    "single": "One pick at a time",
    "batches": "In batches",
    "failures": "Experiments that fail",
    "speed": "With many measured rows",
}
OPENING = f"""\
# Campaigns

Made by `python reports/campaigns.py`. To measure some sections again, name them: {", ".join(SECTIONS)}."""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=", ".join(SECTIONS))
    parser.add_argument("--tables", type=Path, default=TABLES, help="the folder with the public tables")
    parser.add_argument("--cache", type=Path, help="a folder that keeps BoTorch's runs for next time")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - SECTIONS.keys():
        parser.error(f"there is no section {min(unknown)}")
    logging.disable(logging.WARNING)  # the remarks on surprising values
    old = (HERE / "campaigns.md").read_text(encoding="utf-8").split("\n## ")[1:]
    texts = dict(text.strip().split("\n\n", 1) for text in old)
    for name in arguments.sections or SECTIONS:
        module = importlib.import_module(f"campaign_{name}")
        with threadpool_limits(1), tempfile.TemporaryDirectory() as folder:
            texts[SECTIONS[name]] = "\n\n".join(
                module.section(arguments.tables, Path(folder), arguments.cache)
            )
        write("campaigns.md", [OPENING, *(f"## {t}\n\n{texts[t]}" for t in SECTIONS.values() if t in texts)])


if __name__ == "__main__":
    main()
