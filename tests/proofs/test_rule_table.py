"""The table in proofs/README.md names things that exist, and leaves no rule out."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CHECKER, FORGERIES = "certified_gp/checker/**/*.py", "tests/checker/*forgeries.py"


def text(pattern):
    return "\n".join(path.read_text(encoding="utf-8") for path in ROOT.glob(pattern))


ROWS = [line.split("|")[1:-1] for line in re.findall(r"^\| [A-Z]\d \|.*", text("proofs/README.md"), re.M)]


def test_the_table_has_every_rule_of_the_format():
    rules = re.findall(r"^\*\*([A-Z]\d)\. ", text("proofs/certificate-format.md"), re.M)
    assert [row[0].strip() for row in ROWS] == rules


def test_each_lemma_function_and_test_exists():
    for rule, _, lemmas, functions, tests in ROWS:
        for labels, page in zip(lemmas.split(";"), ("lemmas", "checker*"), strict=False):
            for label in () if "as " in labels else re.findall(r"[A-Z]\d+", labels):
                assert f"### {label}. " in text(f"proofs/{page}.md")
        for cell, files in ((functions, CHECKER), (tests, FORGERIES)):
            names = re.findall(r"`(\w+)`", cell)
            assert names
            assert all(
                f"_{rule.strip().lower()}_" in name and f"def {name}(" in text(files) for name in names
            )


def test_a_label_names_one_lemma_or_one_rule():
    pages = {path.name: path.read_text(encoding="utf-8") for path in (ROOT / "proofs").glob("*.md")}
    lemmas = [label for page in pages.values() for label in re.findall(r"^#+ ([A-Z]?\d+)\. ", page, re.M)]
    # A rule may be restated for another kind of certificate, in bold or in a table.
    rules = {label for page in pages.values() for label in re.findall(r"\*\*([A-Z]\d+)\. ", page)}
    assert len(lemmas) > 100
    assert sorted(label for label in set(lemmas) if lemmas.count(label) > 1 or label in rules) == []
