"""The verified checker's answers for many certificates, from one start of Coq. That saves a second each."""

import re
import subprocess
import tempfile
from pathlib import Path

from certified_gp.api.coq_process import Coq
from certified_gp.formats.coq_file import Outside, coq_file

PRINT = 'match goal with |- ?check = _ => let a := eval vm_compute in check in idtac "ANSWER" a end. Abort.'


def answers(certificates):
    """For each, `Yes`, or `No` or `Unsure` with its topic, or `Outside` with what is not covered."""
    found, modules = [], ["From CertifiedGP Require Import Theorems."]
    for n, certificate in enumerate(certificates):
        try:
            text = coq_file(certificate).partition("Theorems.\n")[2].replace("run_checker. Qed.", PRINT)
            modules.append(f"Module Case{n}.\n{text}End Case{n}.")
            found.append(None)
        except Outside as part:
            found.append(f"Outside {part}")
    coq = Coq()
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "Batch.v").write_text("\n".join(modules))
        command = [coq.program, "-q", "-noglob", "-Q", coq.proofs(print), "CertifiedGP", "Batch.v"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    printed = iter(re.findall(r"ANSWER (.*)", re.sub(r"[()]|%nat", "", done.stdout)))
    return [answer or next(printed) for answer in found]
