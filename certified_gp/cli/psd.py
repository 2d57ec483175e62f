"""`certified-gp psd`."""

from pathlib import Path
from typing import Annotated

import typer

from certified_gp.cli.common import BackendOption, CertificateOption, JsonOption, print_json, print_text
from certified_gp.numbers.exact.scalars import Reading, exact_text
from certified_gp.status import Backend

_SHOWN = 12


def psd(
    matrix_file: Annotated[
        Path,
        typer.Argument(metavar="MATRIX", help="A table, a workbook, or a .npy, .npz, .mtx or .json file."),
    ],
    numbers: Annotated[
        Reading, typer.Option(help="Round each decimal to this format first.")
    ] = Reading.EXACT,
    certificate: CertificateOption = None,
    backend: BackendOption = Backend.AUTO,
    as_json: JsonOption = False,
) -> None:
    """Prove or refute that a matrix is PSD. Exits 0 if proved, 1 if refuted, 7 if undecided."""
    from certified_gp.api.psd import certify_psd
    from certified_gp.formats.matrix_file import load_matrix
    from certified_gp.formats.writing import check_output

    if certificate is not None:
        check_output(certificate, matrix_file)
    result = certify_psd(load_matrix(matrix_file, numbers), backend=backend, numbers=numbers)
    if certificate is not None:
        result.save_certificate(certificate)
    if as_json:
        print_json(result.to_dict())
    else:
        print_text(f"Verdict: {result.verdict} (numbers: {numbers})\n{result.message}")
        if result.witness is not None and result.witness.vector:
            pairs = zip(result.witness.indices[:_SHOWN], result.witness.vector, strict=False)
            rest = ", ... (--json has it all)" if len(result.witness.indices) > _SHOWN else ""
            print_text(f"Witness: {', '.join(f'u[{i}] = {exact_text(value)}' for i, value in pairs)}{rest}")
    raise typer.Exit(result.verdict.exit_code)
