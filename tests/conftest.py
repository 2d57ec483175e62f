import os
from pathlib import Path

# Tests run side by side, so each keeps to one BLAS thread. This must precede NumPy's import.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# Text wraps to this width. The readline module sets it, unseen by os.environ, when pytest starts.
os.environ.pop("COLUMNS", None)
os.unsetenv("COLUMNS")

from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

# Hypothesis also draws the constants in whichever of our modules are loaded. That depends on the tests that
# ran earlier in the same worker, so a seed alone would not fix the examples. There is no setting for it.
providers._get_local_constants = lambda: providers._local_constants

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

SHARED = Path(__file__).resolve().parents[2] / "shared"


def pytest_collection_modifyitems(config, items):
    """The public tables are not part of the repository, so their tests run only beside a copy."""
    if not SHARED.is_dir():
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("shared")])
        items[:] = [item for item in items if not item.get_closest_marker("shared")]
