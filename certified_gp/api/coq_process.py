"""Running `coqc`: the proofs are compiled once into the user's cache, and each certificate against them."""

import hashlib
import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from certified_gp.numbers.exact.errors import InputError

_INSTALL = (
    "On Debian or Ubuntu, run `apt-get install coq libcoq-interval`. Elsewhere, run "
    "`opam install coq.8.16.1 coq-interval.4.6.1`, and put `coqc` on the PATH"
)
_PACKAGE = Path(__file__).resolve().parents[1]
_SHIPPED = _PACKAGE / "api" / "coq_proofs"  # where a wheel has its copy
SOURCES = _SHIPPED if _SHIPPED.is_dir() else _PACKAGE.parent / "proofs" / "coq"


class Coq:
    """The installed Coq. Raises `InputError`, which says how to install it, if there is none."""

    def __init__(self) -> None:
        program = shutil.which("coqc")
        if program is None:
            raise InputError(f"--coq needs the Coq proof assistant, which is not installed. {_INSTALL}.")
        self.program = str(Path(program).absolute())
        self.version = self._run("--print-version", folder=SOURCES).stdout.strip()

    def _run(
        self, *arguments: str, folder: Path, seconds: float | None = None
    ) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [self.program, *arguments],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=seconds,
        )

    def compile(self, file: Path, proofs: Path, seconds: float | None = None) -> str | None:
        """None if Coq accepts the file, and otherwise what it said, on one line."""
        options = ("-q", "-noglob", "-w", "-all", "-Q", str(proofs), "CertifiedGP")
        done = self._run(*options, file.name, folder=file.parent, seconds=seconds)
        return " ".join(f"{done.stderr} (exit {done.returncode})".split()) if done.returncode else None

    def proofs(self, notify: Callable[[str], None]) -> Path:
        """The folder of the compiled proofs. It gets its name only once it is complete."""
        files = [
            SOURCES / name for name in (SOURCES / "_CoqProject").read_text().split() if name.endswith(".v")
        ]
        identity = [self.program.encode(), self.version.encode(), *(file.read_bytes() for file in files)]
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "certified-gp"
        target = cache / f"coq-{hashlib.sha256(repr(identity).encode()).hexdigest()[:24]}"
        if target.is_dir():
            return target
        try:
            cache.mkdir(mode=0o700, parents=True, exist_ok=True)
            with FileLock(cache / "coq.lock"), tempfile.TemporaryDirectory(dir=cache) as scratch:
                if not target.is_dir():
                    notify(f"Compiling the Coq proofs into {target}. This is done only once.")
                    self._build(files, Path(scratch) / "proofs").rename(target)
        except OSError as error:
            raise InputError(
                f"the Coq proofs cannot be kept in {cache}: {error.strerror}. "
                "Set XDG_CACHE_HOME to another folder."
            ) from None
        return target

    def _build(self, files: list[Path], folder: Path) -> Path:
        folder.mkdir()
        for file in files:
            if said := self.compile(shutil.copyfile(file, folder / file.name), folder):
                raise InputError(
                    f"Coq cannot compile {file.name}, so a library may be missing or of another version. "
                    f"{_INSTALL}. Coq said: {said[:400]}"
                )
        return folder

    def prove(self, text: str, proofs: Path, seconds: float) -> str | None:
        """As `compile`, in a folder of its own. Raises `subprocess.TimeoutExpired`."""
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder) / "Certificate.v"
            file.write_text(text, encoding="ascii")
            return self.compile(file, proofs, seconds)
