"""What the estimator has to say of a fit, in sentences."""

from nonholo.discovery.term_search import HOPELESS
from nonholo.estimation.estimate import Estimate, Parameters
from nonholo.models.fitted import FittedModel
from nonholo.models.notation import TEXT, Notation
from nonholo.models.terms import Equations
from nonholo.settings import PhysicsSettings


def of_time_limit(estimate: Estimate) -> list[str]:
    if not estimate.cut_short:
        return []
    return ["Warning: trainer.max_time ended the search for terms. Fit again with more time."]


def of_noise(model: FittedModel, estimate: Estimate) -> list[str]:
    if estimate.path_noise is None:
        return []
    each = (f"{x} {noise:.2g}" for x, noise in zip(model.coordinates, estimate.noise, strict=True))
    return [f"Measurement noise{', angles in radians' * bool(model.angles)}: {', '.join(each)}."]


def of_formula(
    model: FittedModel, equations: Equations, estimate: Estimate, physics: PhysicsSettings | None
) -> list[str]:
    notation = Notation(TEXT, model.coordinates, model.inputs)
    lines = _of_the_rest(equations, notation, physics)
    lines.append(_completeness(equations, estimate, physics))
    lines += [
        f"{name} acts after {delay + lag:.3f} s: a delay of {delay:.3f} s and a lag of {lag:.3f} s."
        for name, (delay, lag) in zip(model.inputs, equations.responses, strict=False)
    ]
    if estimate.widening is not None:
        lines.append(
            "The residuals are correlated in time, so the errors are widened to how stretches of "
            f"the data disagree, where that is more: by a median factor of {estimate.widening:.1f}."
        )
    if estimate.parameters is not None and (estimate.unexplained or 0) > HOPELESS:
        lines.append(
            "Warning: the stated physics does not describe this motion, so no coefficient counts "
            "as determined. Check its constraints, signs, known values and units."
        )
    elif estimate.parameters is not None:
        lines += _of_parameters(estimate.parameters, estimate.determined)
    used = {x.number for x in equations.terms if x.role == "input"}
    used |= {
        k
        for term in equations.terms
        for x in term.factors
        for kind, k in x.variables
        if kind == "u"
    }
    if physics and (idle := [x for k, x in enumerate(model.inputs) if k not in used]):
        lines.append(
            f"Warning: no force depends on {', '.join(idle)}. State what it does in forces."
        )
    return lines


def _of_the_rest(
    equations: Equations, notation: Notation, physics: PhysicsSettings | None
) -> list[str]:
    lines = []
    if physics and physics.rest == "formula":
        sought = (x for x in equations.terms if not x.origin and x.role != "constraint")
        missing = [notation.term(x) for x in sought if physics.lagrangian or x.role != "lagrangian"]
        lines.append(
            f"The stated physics lacks: {'; '.join(missing)}."
            if missing
            else "No term is missing from the stated physics, of those that the library has."
        )
        stated = {
            notation.product_of(x)
            for x in equations.terms
            if (x.origin, x.role) == ("stated", "lagrangian")
        }
        found = (notation.product_of(x) for x in equations.free if x.role == "lagrangian")
        if again := [x for x in found if x in stated]:
            lines.append(
                f"Warning: the lagrangian has {', '.join(again)} already, "
                "but at another size. So a "
                "known value is off, and the constants that rest on it are too."
            )
    if (
        any(x.origin == "network" and x.is_mass for x in equations.terms)
        and physics
        and physics.known
    ):
        lines.append("The network changes the mass, so a known mass sets the scale only roughly.")
    if parts := dict.fromkeys(notation.term(x) for x in equations.terms if x.origin == "network"):
        lines.append(f"A network adds to {'; and to '.join(parts)}.")
    elif physics and physics.rest == "network":
        lines.append("The network stays at zero: nothing that it could add pays.")
    return lines


def _completeness(equations: Equations, estimate: Estimate, physics: PhysicsSettings | None) -> str:
    if estimate.unexplained == 0:
        helped = any(x.origin == "network" for x in equations.terms)
        return f"The formula{' with its network' * helped} explains the motion to within its noise."
    if estimate.path_noise is None:
        share = f"{estimate.unexplained:.1e}"
        return f"The formula misses the samples' rates by {share}, with their noise."
    cause = "the system has terms that the library lacks, or the noise is not white."
    if estimate.cut_short:
        cause = "the search may not have reached the missing terms."
    elif physics and physics.rest == "none":
        cause = (
            "the stated physics lacks something, a known value is off, or the noise is not white. "
            "Try rest='formula' or rest='network'."
        )
    return (
        "Warning: the formula is incomplete. Beyond the noise, "
        f"{min(estimate.unexplained or 0, 1):.2%} of the acceleration stays unexplained, so "
        f"{cause} A missing term may bias the coefficients by more than their errors."
    )


def _of_parameters(own: Parameters, determined: list[bool]) -> list[str]:
    lines = []
    if open_ := [
        x
        for x, known in zip(own.values, determined, strict=False)
        if not known and x not in [*own.rivals, *own.unfelt]
    ]:
        each = [f"{text} = {value:.6g} ± {error:.2g}" for text, value, error in own.combinations]
        lines.append(
            f"Warning: the data do not determine {', '.join(open_)}: other values fit as well."
            + f" They do determine {'; '.join(each)}." * bool(each)
            + " Give more of them as known."
        )
    if own.unfelt:
        lines.append(
            f"Warning: the data show too little of the terms with {', '.join(own.unfelt)} to "
            "determine those. Leave such a term out, or record motion in which it matters."
        )
    if own.rivals:
        others = ", ".join(f"{name} ≈ {value:.2g}" for name, value in own.rivals.items())
        lines.append(
            f"Warning: a second solution fits as well, with {others}. Give a guess or bounds."
        )
    if own.even:
        lines.append(f"The sign of {', '.join(own.even)} has no effect, and is taken as positive.")
    if own.at_bounds:
        lines.append(
            f"Warning: the fit ends on a bound of {', '.join(own.at_bounds)}. The data would take "
            "it further, and the errors are those without the bound."
        )
    return lines
