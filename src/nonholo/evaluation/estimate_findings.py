"""What the estimator has to say of a fit, in sentences."""

from collections.abc import Sequence

import casadi as ca
import numpy as np

from nonholo.components.body import Body
from nonholo.components.recipe import Recipe
from nonholo.components.terms import Term
from nonholo.discovery.library import FEW_COORDINATES
from nonholo.discovery.term_moves import HOPELESS
from nonholo.equations.evaluator import Evaluator
from nonholo.equations.expressions import ZERO, add, expanded
from nonholo.equations.symbols import column, symbolic
from nonholo.equations.writing import Writer
from nonholo.estimation.estimate import Absent, Estimate, Parameters
from nonholo.models.fitted import FittedModel
from nonholo.settings import PhysicsSettings

LISTED = 8
MISSED = 3.0  # times a sensor's own noise
NEGLIGIBLE = 0.05  # of the acceleration


def of_time_limit(estimate: Estimate) -> list[str]:
    if not estimate.cut_short:
        return []
    return ["Warning: max_time ended the search, so trust no coefficient. Fit anew with more time."]


def of_noise(model: FittedModel, estimate: Estimate) -> list[str]:
    if estimate.path_noise is None:
        return []
    known = estimate.path_noise
    of_channels = [*zip(model.coordinates, estimate.noise, strict=False)]
    of_channels += zip(model.layout.sensors, known.own_sensor_noise, strict=False)
    each = (f"{x} {noise:.2g}" for x, noise in of_channels)
    line = f"Measurement noise{', angles in radians' * bool(model.angles)}: {', '.join(each)}."
    levels = zip(known.memory, known.deviations, estimate.noise, strict=False)
    if any(memory or averaged > 1.3 * single for memory, averaged, single in levels):
        line += " It is correlated in time, as after a filter, which the errors allow for."
    return [line] + [
        f"Warning: the model misses the sensor {name} by {miss:.2g}, far beyond its noise. Its "
        "formula may lack a gain, a bias or a lever, or its clock may be off."
        for name, miss, own in zip(
            model.layout.sensors, known.sensor_noise, known.own_sensor_noise, strict=False
        )
        if miss > MISSED * own
    ]


def listed_spans(spans: Sequence[Sequence[float]]) -> str:
    each = [f"run {run:.0f}, {first:.2f} to {last:.2f} s" for run, first, last in spans]
    return "; ".join(each[:LISTED]) + f", and {len(each) - LISTED} more" * (len(each) > LISTED)


def of_disturbances(spans: Sequence[Sequence[float]]) -> list[str]:
    if not spans:
        return []
    return [
        "Left out, since the motion is not free there, as in a pull by hand, a catch or a knock: "
        f"{listed_spans(spans)}."
    ]


def of_friction(has_friction: bool, estimate: Estimate | None) -> str:
    if has_friction:
        return "Friction was learned."
    bound = estimate.absent.friction if estimate and estimate.absent else None
    if bound is None:
        return "The model has no friction, since none improved the fit."
    if bound > NEGLIGIBLE or (estimate and (estimate.unexplained or 0) > NEGLIGIBLE):
        return "The model has no friction, but the data do not rule it out."
    return f"The data show no friction: any that there is makes under {_percent(bound)}."


def _percent(share: float) -> str:
    return f"{float(f'{100 * share:.2g}'):g} % of the acceleration"


def of_formula(
    model: FittedModel, recipe: Recipe, estimate: Estimate, physics: PhysicsSettings | None
) -> list[str]:
    if estimate.cut_short:  # all else would blame the data or the physics
        return [_completeness(recipe, estimate, physics)]
    lines = [*_of_the_rest(recipe, physics), _completeness(recipe, estimate, physics)]
    lines += [
        f"{name} acts after {x.delay + x.lag:.3f} s: "
        f"a delay of {x.delay:.3f} s and a lag of {x.lag:.3f} s."
        for name, x in zip(model.inputs, recipe.responses, strict=False)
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
    if (
        physics
        and physics.forces
        and not physics.states_the_dynamics
        and not _has_a_scale(recipe, estimate)
    ):
        lines.append(
            "Warning: the motion does not show the stated forces, so the masses and forces have no "
            "unit. Check the signs of the inputs. Under feedback, or in one settled sine, record "
            "again with a signal of their own added to them, such as a chirp or random steps."
        )
    used = (
        ca.which_depends(
            ca.vertcat(recipe.equations.forces, recipe.equations.readings),
            recipe.equations.u,
            1,
            False,
        )
        if model.inputs
        else []
    )
    for number in (number for number, acts in enumerate(used) if not acts):
        bound = estimate.absent.inputs[number] if estimate.absent else None
        remedy = "The data do not show what it does."
        if physics:
            remedy = "State what it does in forces."
        elif bound is not None and bound <= NEGLIGIBLE:
            remedy = f"Any effect that it has is under {_percent(bound)}."
        lines.append(f"Warning: no force depends on {model.inputs[number]}. {remedy}")
    return lines + _of_rivals(estimate.absent)


def _has_a_scale(recipe: Recipe, estimate: Estimate) -> bool:
    """Whether the data determine any of the masses that were found."""
    listed = (key for key in recipe.values if recipe.label(key) is not None)
    masses = (
        known
        for key, known in zip(listed, estimate.determined, strict=False)
        if isinstance(key, Term) and key.is_mass
    )
    return any(masses)


def _of_rivals(absent: Absent | None) -> list[str]:
    if not (absent and absent.rivals):
        return []
    experiment = "Record more runs, from other starts and with other energies."
    if absent.of_inputs:
        experiment = (
            "The inputs follow from the motion, as under feedback or in one settled sine. Record "
            "again with a signal of their own added to them, such as a chirp or random steps."
        )
    return [
        "Warning: other formulas fit as well, and differ in motion that was not recorded. They "
        f"have one of: {'; '.join(absent.rivals)}. The errors and the bands allow for them. "
        + experiment
    ]


def _of_the_rest(recipe: Recipe, physics: PhysicsSettings | None) -> list[str]:
    lines, spellings = [], recipe.names.spellings()
    if physics and physics.rest == "formula" and not physics.rigid_body:
        sought = (x for x in recipe.terms if not x.origin and x.role != "constraint")
        missing = [
            x.label(spellings)
            for x in sought
            if physics.states_the_dynamics or x.role != "lagrangian"
        ]
        if (body := recipe.component(Body)) is not None:
            missing += [str(body.name_of(key, recipe.names)) for key in recipe.optional]
        lines.append(
            f"The stated physics lacks: {'; '.join(missing)}."
            if missing
            else "No term is missing from the stated physics, of those that the library has."
        )
        if again := _found_again(recipe):
            lines.append(
                f"Warning: the lagrangian has {', '.join(again)} already, "
                "but at another size. So a "
                "known value is off, and the constants that rest on it are too."
            )
    units = [x for x in recipe.terms if x.origin == "network"]
    if any(x.is_mass for x in units) and physics and physics.known:
        lines.append("The network changes the mass, so a known mass sets the scale only roughly.")
    if parts := dict.fromkeys(x.label(spellings) for x in units):
        lines.append(f"A network adds to {'; and to '.join(parts)}.")
    elif physics and physics.rest == "network":
        lines.append("The network stays at zero: nothing that it could add pays.")
    return lines


def _found_again(recipe: Recipe) -> list[str]:
    """The found terms of L that are a multiple of a stated summand, however that is written."""
    found = [x.expression() for x in recipe.found if x.role == "lagrangian"]
    stated = add(
        *(x.expression for x in recipe.without(recipe.found).parts() if x.target == "lagrangian")
    )
    if not found or stated == ZERO:
        return []
    equations = recipe.equations
    (q, qdot) = np.random.default_rng(0).uniform(0.2, 1, (2, 8, recipe.n))
    evaluator = Evaluator.of(
        [equations.q, equations.qdot, equations.theta],
        column(map(symbolic, [*found, *expanded(stated)])),
    )
    values = np.nan_to_num(evaluator(q, qdot, recipe.theta))
    ours, theirs = np.split(values / np.linalg.norm(values, axis=0).clip(1e-150), [len(found)], 1)
    alike = (np.abs(ours.T @ theirs) > 1 - 1e-12).any(1)
    return [Writer(recipe.spellings)(x) for x, same in zip(found, alike, strict=True) if same]


def _completeness(recipe: Recipe, estimate: Estimate, physics: PhysicsSettings | None) -> str:
    if estimate.unexplained == 0:
        helped = any(x.origin == "network" for x in recipe.terms)
        if not estimate.is_complete:
            return (
                "The formula leaves only noise in this recording, but it may not be the true one."
            )
        return f"The formula{' with its network' * helped} explains the motion to within its noise."
    if estimate.path_noise is None:
        share = f"{estimate.unexplained:.1e}"
        return f"The formula misses the samples' rates by {share}, with their noise."
    of, cause = "acceleration", "the system has effects that the library lacks."
    if estimate.cut_short:
        cause = "the search may not have reached the missing terms."
    elif physics and physics.urdf:
        of = "force"
        cause = (
            "a joint may count against its axis in the URDF, or have another zero or unit. If not, "
            "forces act that the model lacks: state any that you know in forces."
        )
    elif physics and physics.is_machine:
        cause = "forces act that the model lacks. State any that you know in forces."
    elif physics and physics.rest == "none":
        cause = (
            "the stated physics lacks something, or a known value is off. "
            "Try rest='formula' or rest='network'."
        )
    elif not recipe.names.inputs and estimate.predictable is False:
        cause += " If something drives it, record that too, and name it with inputs=[…]."
    elif not physics and recipe.n > FEW_COORDINATES:
        cause = "the search or its library lacks terms. State what you know with physics=."
    return (
        "Warning: the formula is incomplete. Beyond the noise, "
        f"{min(estimate.unexplained or 0, 1):.2%} of the {of} stays unexplained, so "
        f"{cause} A missing term may bias the coefficients by more than their errors."
    )


def _of_parameters(parameters: Parameters, determined: list[bool]) -> list[str]:
    lines = []
    if open_ := [
        x
        for x, known in zip(parameters.values, determined, strict=False)
        if not known and x not in [*parameters.rivals, *parameters.unseen]
    ]:
        each = [
            f"{text} = {value:.6g} ± {error:.2g}" for text, value, error in parameters.combinations
        ]
        lines.append(
            f"Warning: the data do not determine {', '.join(open_)}: other values fit as well."
            + f" They do determine {'; '.join(each)}." * bool(each)
            + " Give more of them as known."
        )
    if parameters.unseen:
        lines.append(
            f"Warning: the data show too little of the terms with "
            f"{', '.join(parameters.unseen)} to "
            "determine those. Leave such a term out, or record motion in which it matters."
        )
    if parameters.rivals:
        others = ", ".join(f"{name} ≈ {value:.2g}" for name, value in parameters.rivals.items())
        lines.append(
            f"Warning: a second solution fits as well, with {others}. Give a guess or bounds."
        )
    if parameters.even:
        lines.append(
            f"The sign of {', '.join(parameters.even)} has no effect, and is taken as positive."
        )
    if parameters.mirrored:
        lines.append(
            f"The sign of {', '.join(parameters.mirrored)} is a convention: it changes if a hidden "
            "coordinate is counted from the other side, which no sensor shows."
        )
    if parameters.at_bounds:
        lines.append(
            f"Warning: the fit ends on a bound of {', '.join(parameters.at_bounds)}. "
            "The data would take "
            "it further, and the errors are those without the bound."
        )
    return lines
