"""Writing a certificate so that a failure leaves any earlier file as it was."""

import json
from pathlib import Path
from typing import Any

from certified_gp.formats.writing import write_text


def write_certificate(certificate: dict[str, Any], path: str | Path) -> None:
    write_text(path, json.dumps(certificate, allow_nan=False) + "\n")
