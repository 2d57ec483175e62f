"""Write pesc-caveats.md, the erratum for the PESC papers. Every verdict and value in it is computed here."""

import re
from pathlib import Path

import sympy as sp
from measuring import table

from certified_gp.pesc import caveats
from certified_gp.pesc.caveats.typesetting import inputs_text, latex, pair_text
from certified_gp.pesc.caveats.verdicts import decisive

TARGET = Path(__file__).with_name("pesc-caveats.md")

INTRODUCTION = """\
# An erratum for the PESC papers

Some equations in the papers on Predictive Entropy Search with Constraints are misprinted, so code copied
from the page computes the wrong thing. **These are printing errors. They are no finding about the papers'
experiments, the authors' software or the method.** None of those was run or tested for this report.

`python reports/pesc_caveats.py` computes this page, and a test fails if it is out of date. To try other
inputs, or to check your own code, see [docs/caveats.md](../docs/caveats.md).

| tag | document | file | SHA-256 |
|---|---|---|---|
| M | Hernández-Lobato, Gelbart, Hoffman, Adams and Ghahramani, *Predictive Entropy Search for Bayesian \
Optimization with Unknown Constraints*, ICML 2015 | `hernandez-lobatob15.pdf` in \
[mlresearch/v37](https://github.com/mlresearch/v37) | `7ca4b6853ba7…` |
| S | its supplement | `hernandez-lobatob15-supp.pdf`, beside it | `e16f3bcd49d4…` |
| J | Hernández-Lobato, Gelbart, Adams, Hoffman and Ghahramani, *A General Framework for Constrained \
Bayesian Optimization using Information-based Search*, JMLR 17, 2016 | `15-616/15-616.pdf` in \
[JmlrOrg/v17](https://github.com/JmlrOrg/v17) | `bf1df88f4242…` |

`S18` is equation 18 of S, and `S34+` the unnumbered display after equation 34. The **recorded** caveats are
those in a model-curated record of the algorithm, `AIMech:PredictiveEntropySearchWithConstraints`. That record
does not list the **further** defects X1 to X7, and whether others have reported them is not known. A model
compared each transcription with an image of its page. That comparison is the one step here with no proof."""

NOTATION = r"""## Notation

Each formula keeps its printed structure, with shorter symbols and sometimes another order of terms.
$N(m, v)$ has variance $v$, and $\phi$ and $\Phi$ are the standard normal density and distribution function.
A site is $\exp(-a t^2/2 + b t)$. The cavity is a marginal $N(m, v)$ of the approximation $q$ divided by a
site, and $Z$ is the mass of the cavity times the true factor.

| here | typed | in S | in J |
|---|---|---|---|
| $m_c$, $v_c$ of the optimality factor | `mc`, `vc` | $`m^{c_{k,n}}_{n,\mathrm{old}}`$, \
$`v^{c_{k,n}}_{n,\mathrm{old}}`$ | $`e_k^{\neg n}`$, $`d_k^{\neg n}`$ |
| its site $a$, $b$ | `a`, `b` | $`a_{h_n}`$, $`b_{h_n}`$ | $`\tilde d_n^k`$, $`\tilde e_n^k`$ |
| $m_c$, $v_c$ of the feasibility factor | `mc`, `vc` | $`m^{c_{k,n}}_{k,\mathrm{old}}`$, \
$`v^{c_{k,n}}_{k,\mathrm{old}}`$ | $`h_k^{\neg}`$, $`g_k^{\neg}`$ |
| its site $a$, $b$ | `a`, `b` | $`a_{g_k}`$, $`b_{g_k}`$ | $`\tilde g_k`$, $`\tilde h_k`$ |
| $d_1$, $d_2$ | `d1`, `d2` | the first two derivatives of $\log Z$ in the cavity's mean | the same |
| $d_v$ | `dv` | | the derivative of $\log Z$ in the cavity's variance |
| $m$, $v$, $a$, $b$ at a candidate | the same | $`m'_k`$, $`v'_k`$, $`\tilde a`$, $`\tilde b`$ | \
$`m_{c_k(x)}`$, $`v_{c_k(x)}`$, $`\tilde a_k`$, $`\tilde b_k`$ |
| its mean and variance | `mean`, `variance` | $`\mu_k^{\mathrm{NFCPD}}`$, $`v_k^{\mathrm{NFCPD}}`$ | \
$`m_{k+1}`$, $`v_{k+1}`$ |
| $K$, $W$, $k$, $`k_\star`$ | `K`, `W`, `k`, `kstar` | $`K_{\star,\star}`$, $`V^f`$, \
$`k_{\mathrm{final}}(x)`$, $`k_{\mathrm{final}}(x_\star)`$ | $`K_{\star,\star}`$, $`V'_1`$, $`k^1(x)`$, \
$`k^1(x_\star)`$ |
| the noise variance $\nu$ | `noise` | $\nu^2$ | $\nu$ |
| $v_i$, $`v^\star_{j,i}`$ | `v`, `vstar` | (in M) $`v^{\mathrm{PD}}`$, $`v^{\mathrm{CPD}}`$ | \
$`\sigma_i^2(x)`$, $`\sigma_i^2(x \mid x_\star^j)`$ |

In sums, task 0 is the objective, tasks 1 to $K$ are the constraints, and $M$ counts the sampled minimisers.
$\alpha$ and $`\alpha_k`$ are the means of $`f(x) - f(x_\star)`$ and of constraint $k$, in standard
deviations. `others` is the probability that all other constraints hold, which is 1 in every witness.
$`e_\star`$ picks the last represented point, the minimiser. In X7, $R$ picks the objective's inputs and the
minimiser (the first `shared` points), and $D$ the points at which the constraint was observed (the last).
Inputs write a table as `1,2;3,4`.""".replace("\\\n", "")

METHOD = """\
## Evidence

The true value never comes from the corrected formula. It comes from a definition: the quotient of two
Gaussian densities, the integral of the cavity times the factor, or the law of total covariance. Each witness
isolates one defect: every other formula of its step is the corrected one.

A symbolic proof reduces the difference from the definition to the zero polynomial in sympy. It holds for any
number of points, tasks and samples. Where the definition is an integral, Arb's rigorous quadrature also
encloses it at the witness, without any error function. Values after ≈ are rounded from such enclosures."""

SLIPS = r"""## Slips of notation

These were read on the page. They are not tested, since the intended formula is plain.

| where | slip |
|---|---|
| S7, page 3 | The constraint sites $`a_{h_n}`$, $`b_{h_n}`$ need an index $k$. S17 spells the first as \
$`a^{h_n}_{c_{k,n}}`$. |
| S21, page 5 | The variance in the denominator has an index $l$ that occurs nowhere else. |
| S28, page 6 | The index $n$ should be 0, which stands for the minimiser. |
| after S35, page 8 | The propagated moments are said not to depend on $x$. They do. |
| J31, page 42 | The last product has no sites to refer to, and should go. |
| J, page 43 | $`d_n`$ and $`g_n`$ stand for $`\tilde d_n^k`$ and $`\tilde g_k`$. |
| J51, page 45 | $`x_f^n`$ should be $`x_\star^j`$. |
| before J54, page 46 | The sentence exchanges $g$ and $h$. |""".replace("\\\n", "")


def prose(text):
    return re.sub(r"([*_<>])", r"\\\1", text)


def formulas(forms):
    return [f"{latex(sp.Symbol(name))} = {latex(formula)}" for name, formula in forms.items()]


def display(forms):
    return "\n\n".join(f"```math\n{line}\n```" for line in formulas(forms))


def evidence(comparison):
    digits = comparison.quadrature_digits
    return comparison.evidence.replace("-", " ") + (
        f"; quadrature agrees to {digits} digits" if digits else ""
    )


def outcome(comparison):
    values = pair_text(comparison.printed, comparison.correct)
    return [f"`{comparison.quantity}`", *values, comparison.verdict.value, evidence(comparison)]


OUTCOME = ["quantity", "printed", "correct", "verdict", "evidence"]


def summary(findings):
    rows = (
        [
            each.id,
            ", ".join(f"{place.source} p. {place.page}" for place in each.equation.places),
            *outcome(each),
        ]
        for each in findings
    )
    return table(["id", "where", *OUTCOME], rows)


def entry(twins):
    """One section for the findings that share a misprint."""
    finding, equation = twins[0], twins[0].equation
    cases = [("witness", finding)]
    for prefix, examples in (("", equation.examples), ("right by accident: ", equation.accidents)):
        for about, inputs in examples:
            found = caveats.verify(equation, **inputs)
            if prefix and not found.verdict:
                raise AssertionError(f"{equation.id} is not right when {about}")
            cases.append((prefix + about, found))
    rows = [
        ([prose(about), f"`{inputs_text(found.inputs)}`"] if each is found.comparisons[0] else ["", ""])
        + outcome(each)
        for about, found in cases
        for each in found.comparisons
    ]
    places = "; ".join(str(place) for each in twins for place in each.equation.places)
    yield f"### {', '.join(each.id for each in twins)}"
    yield f"{places}. {prose(equation.fault)}"
    yield from ("Printed:", display(equation.printed), "Corrected:", display(equation.corrected))
    if equation.context:
        yield "Here " + "; ".join(f"$`{line}`$" for line in formulas(equation.context)) + "."
    yield f"What must hold: {prose(equation.step.definition)}"
    yield table(["case", "inputs", *OUTCOME], rows)
    yield f"The corrected form is {finding.correction.verdict}: {evidence(finding.correction)}."
    for name, effect in caveats.proved_effects(equation).items():
        yield f"In terms of the true quantities, the printed `{name}` is provably $`{latex(effect)}`$."


def entries(findings):
    alike = {}
    for each in findings:
        alike.setdefault((each.equation.fault, *each.equation.printed.values()), []).append(each)
    for twins in alike.values():
        yield from entry(twins)


def controls():
    findings = caveats.verify_all(controls=True)
    confirmed = sum(bool(each.verdict) for each in findings)
    yield "## Controls"
    yield (
        f"{len(findings)} correctly printed equations go through the same checks, and {confirmed} are "
        "confirmed. Of the vectors and matrices for the pair f(x), f(x\\*), the first entry is checked, and "
        "`s` is the variance of their difference. `P` is the probability that x is feasible."
    )
    rows = (
        [
            each.id,
            str(each.equation.places[0]),
            "<br>".join(f"$`{line}`$" for line in formulas(each.equation.printed)),
            each.verdict.value,
            evidence(each),
        ]
        for each in findings
    )
    yield table(["id", "where", "printed", "verdict", "evidence"], rows)


def own_equations():
    yield "## This project's equations"
    yield (
        "The functions of `certified_gp/pesc/equations.py` compute our PESC scores. They are run on symbols, "
        "and then on balls at one point, against the same definitions. Here the sizes are fixed: two points "
        "for propagation and prediction, two constraints for optimality, and one for the objective."
    )
    rows = (
        [step, ", ".join(f"`{each.quantity}`" for each in found), worst.verdict.value, evidence(worst)]
        for step, found in caveats.verify_own_equations().items()
        for worst in [decisive(found)]
    )
    yield table(["step", "quantities", "verdict", "evidence"], rows)


def sections():
    findings = caveats.verify_all()
    groups = {
        title: [each for each in findings if each.equation.group is group]
        for title, group in (
            ("Recorded caveats", caveats.Group.RECORDED),
            ("Further defects", caveats.Group.FURTHER),
        )
    }
    yield from (INTRODUCTION, "## Summary")
    for title, members in groups.items():
        yield from (f"{title}:", summary(members))
    yield METHOD
    yield table(
        ["evidence", "verdict", "meaning"],
        ([each.replace("-", " "), each.verdict.value, each.meaning] for each in caveats.Evidence),
    )
    yield NOTATION
    for title, members in groups.items():
        yield from (f"## {title}", *entries(members))

    yield from ("## From 2015 to 2016", "Each row follows from the verdicts on its two equations.")
    yield table(
        ["formula", "2015", "2016", "in 2016"],
        ([prose(r.topic), r.before or "none", r.after, r.change.value] for r in caveats.revisions()),
    )
    yield "## What the conditions mean"
    for remark in caveats.remarks():
        yield f"**{prose(remark.claim)}** ({remark.verdict}) {prose(remark.example)}"
        yield "\n".join(f"- {prose(line)}" for line in remark.lines())
    yield from (*controls(), *own_equations(), SLIPS)


def render():
    return "\n\n".join(sections()) + "\n"


if __name__ == "__main__":
    TARGET.write_text(render(), encoding="utf-8")
