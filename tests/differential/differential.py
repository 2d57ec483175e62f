"""Give drawn questions to every way of asking, to the checker and to a literal reference.

    python tests/differential/differential.py COUNT SEED [--first NUMBER]

A question depends only on the seed and its number, so each failure can be repeated alone. The run goes on
after a failure, and exits 1 if there was one or if too much stayed open.
"""

import argparse
import sys
import tempfile
import traceback
import warnings
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

sys.path.append(str(Path(__file__).resolve().parents[1]))  # for `literal`, when pytest is not the caller

from differential_claims import Asking
from differential_questions import draw
from differential_sampled import by_sampled_score
from differential_truth import Truth
from differential_ways import WAYS, every

# A box refuses a model with enormous numbers. That is no fault, but it counts as an open maximum.
PAST_THE_SCALE = "the model's scale is past the limit"
# The share of each kind of answer that may stay open. Without it, "undecided" would always pass.
MOST_OPEN = {
    "pick": 0.08,
    "rank": 0.08,
    "verdict in a pool": 0.03,
    "verdict on a box": 0.2,
    "verdict on a box with limits": 0.2,
    "verdict of a sampled score": 0.4,
    "maximum": 0.3,
    "check": 0.03,
    "width of an enclosure": 0.01,
}
FEW = 5


@dataclass
class Tally:
    notes: Counter = field(default_factory=Counter)
    failures: list = field(default_factory=list)

    def ask(self, seed, number):
        """Ask one question in every way. Returns a line for each way that failed."""
        question, failures = draw(Random(f"{seed} {number}")), []
        with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="error"):
            asking = Asking(Truth(question), Path(folder))
            for way, takes in {**WAYS, by_sampled_score: every}.items():
                try:
                    if takes(question):
                        way(asking)
                except Exception as error:
                    if PAST_THE_SCALE in str(error):
                        asking.note("maximum", False)
                        continue
                    place = traceback.extract_tb(error.__traceback__)[-1]
                    said = f"{type(error).__name__} in {place.name}: {error}"
                    failures.append(f"seed {seed}, question {number}, {way.__name__}: {said}")
        self.notes.update(asking.notes)
        self.failures += failures
        return failures

    def counts(self, subject):
        """How many answers stayed open, and how many there were."""
        return self.notes[subject, "open"], self.notes[subject, "open"] + self.notes[subject, "settled"]

    def too_open(self):
        """A share of only a few answers means little, but having no answer of a kind does."""
        counts = {subject: self.counts(subject) for subject in MOST_OPEN}
        return [
            subject
            for subject, (left, total) in counts.items()
            if not total or left > MOST_OPEN[subject] * max(total, FEW)
        ]

    def __str__(self):
        lines = ["{}: {:,} of {:,} open".format(subject, *self.counts(subject)) for subject in MOST_OPEN]
        return "\n".join([*lines, f"{len(self.failures):,} failures"])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("count", type=int, help="how many questions to ask; with 1, the question is printed")
    parser.add_argument("seed", type=int)
    parser.add_argument("--first", type=int, default=0, help="the number of the first question")
    given, tally = parser.parse_args(), Tally()
    for number in range(given.first, given.first + given.count):
        for failure in tally.ask(given.seed, number):
            print(failure, flush=True)
    print(tally)
    if given.count == 1:
        print(draw(Random(f"{given.seed} {given.first}")))
    elif subjects := tally.too_open():
        sys.exit(f"Too much stayed open: {', '.join(subjects)}")
    sys.exit(1 if tally.failures else 0)


if __name__ == "__main__":
    main()
