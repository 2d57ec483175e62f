"""Test that the requirements in pyproject.toml are true.

Each part gets an environment of its own, with the lowest versions that pyproject.toml allows. The part
`core` runs the quick tests with the plain dependencies. Every other part is an extra, which is installed
alone and then used by `use_extra.py`.

The plain dependencies and PyTorch are large, so each is installed once and then put on the path of the
environments that ask for it.
"""

import argparse
import os
import re
import subprocess
import sys
import sysconfig
import tempfile
import tomllib
import venv
from pathlib import Path

from packaging.requirements import Requirement

CHECKOUT = Path(__file__).resolve().parents[1]
PROJECT = tomllib.loads((CHECKOUT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
# The Makefile installs these bundles for developers.
BUNDLES = ("dev", "docs", "libraries", "reports")
EXTRAS = {name: needs for name, needs in PROJECT["optional-dependencies"].items() if name not in BUNDLES}
NOT_FOR_TESTS = ("build", "mypy", "ruff", PROJECT["name"])
TEST_TOOLS = [
    tool
    for tool in [*PROJECT["optional-dependencies"]["dev"], *EXTRAS["testing"]]
    if Requirement(tool).name not in NOT_FOR_TESTS
]


def lowest(requirements):
    """Each requirement, pinned at its lower bound. PyTorch's release is the one that the Makefile names."""
    pins = []
    for requirement in map(Requirement, requirements):
        bounds = [clause.version for clause in requirement.specifier if clause.operator == ">="]
        if bounds:
            pins.append(f"{requirement.name}=={bounds[0]}")
        elif requirement.name not in ("torch", PROJECT["name"]):
            sys.exit(f"pyproject.toml: give {requirement.name} a lower bound, so that it can be tested")
    return pins


def call(*command, folder=CHECKOUT):
    """What the command prints. A failure raises, and the exception holds that text."""
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.run(command, cwd=folder, env=variables, check=True, **output).stdout


class Environment:
    """A virtual environment that starts empty, without even pip."""

    def __init__(self, folder):
        venv.create(folder, symlinks=True)
        self.folder, self.python = folder, folder / "bin" / "python"
        self.packages = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))

    def see(self, *others):
        """Put the packages of these environments, and of no others, on the path behind our own."""
        lines = "".join(f"{other.packages}\n" for other in others)
        (self.packages / "shared.pth").write_text(lines, encoding="utf-8")

    def install(self, *arguments):
        return call(
            sys.executable, "-m", "pip", "--python", self.python, "install", "--no-compile", *arguments
        )


def check_core(own, plain):
    own.see(plain)
    own.install(*TEST_TOOLS, *lowest(PROJECT["dependencies"]))
    marks = "not slow and not libraries"
    return call(own.python, "-m", "pytest", "-q", "-n", "auto", "--maxprocesses", "4", "-m", marks)


def check_extra(name, wheel, own, plain, torch):
    own.see(plain, torch)
    log = own.install(f"{wheel}[{name}]", *lowest(EXTRAS[name]))
    if not re.search(r"^Requirement already satisfied: torch[^\w-]", log, re.MULTILINE):
        own.see(plain)
    with tempfile.TemporaryDirectory() as folder:
        return call(own.python, CHECKOUT / ".ci" / "use_extra.py", name, folder=folder)


def failures(parts, folder, torch_release):
    call(sys.executable, "-m", "build", "--wheel", "--outdir", folder / "dist")
    (wheel,) = (folder / "dist").glob("*.whl")
    plain, torch = Environment(folder / "plain"), Environment(folder / "torch")
    plain.install(wheel, *lowest(PROJECT["dependencies"]))
    # What PyTorch needs is then installed only where an extra needs PyTorch.
    if parts != ["core"]:
        torch.install("--no-deps", torch_release)
    for part in parts:
        own = Environment(folder / part)
        try:
            said = check_core(own, plain) if part == "core" else check_extra(part, wheel, own, plain, torch)
        except subprocess.CalledProcessError as error:
            print(f"{error.output}\n{part}: FAILED", flush=True)
            yield part
        else:
            pins = ", ".join(lowest(EXTRAS.get(part, PROJECT["dependencies"])))
            print(f"{part} ({pins}): {said.splitlines()[-1]}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--torch", required=True, help="the PyTorch to install, such as torch==2.13.0")
    parser.add_argument("--only", nargs="+", choices=["core", *EXTRAS], default=["core", *EXTRAS])
    parser.add_argument("--keep", type=Path, help="a new folder that keeps the environments, for debugging")
    given = parser.parse_args()
    if given.keep and given.keep.exists():
        parser.error("--keep: give a new folder, since an old one holds an old build")
    with tempfile.TemporaryDirectory() as scratch:
        try:
            failed = list(failures(given.only, Path(given.keep or scratch).resolve(), given.torch))
        except subprocess.CalledProcessError as error:
            sys.exit(error.output)
    sys.exit(f"These parts failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
