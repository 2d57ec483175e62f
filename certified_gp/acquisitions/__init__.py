"""The rules that turn a posterior into a score. A larger score is always better."""

from certified_gp.acquisitions.base import Acquisition
from certified_gp.acquisitions.expected_improvement import EI
from certified_gp.acquisitions.hypervolume import EHVI
from certified_gp.acquisitions.probability_of_improvement import PI
from certified_gp.acquisitions.sampled import Sampled
from certified_gp.acquisitions.score import Score
from certified_gp.acquisitions.upper_confidence_bound import UCB

__all__ = ["EHVI", "EI", "PI", "UCB", "Acquisition", "Sampled", "Score"]
