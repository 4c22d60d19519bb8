"""Which family suits the data, where the settings leave that open."""

import re
from collections.abc import Collection

from omegaconf import OmegaConf

from nonholo.data.mass import Mass
from nonholo.data.recording import Recording
from nonholo.errors import InputError
from nonholo.mechanics.dynamics import Form
from nonholo.settings import CONFIG_DIR, LAGRANGIAN_FAMILIES, RecordingSettings, Settings, parse

MASS_IGNORED = "mass would be ignored: the recording has momenta. Leave it out."
OF_NETWORKS = re.compile(
    r"loss|optimizer|scheduler|model\.(steps|scaled|shortcuts|symmetries|energy|rows|multipliers)"
    r"|trainer\.(max_steps|batch_size|validate_every|precision)"
)


def with_network_family(settings: Settings, form: Form) -> Settings:
    """With the model's open values settled, for data of this form."""
    values, recorded = settings.plain(), isinstance(settings.system, RecordingSettings)
    model, loss = values["model"], settings.loss.name
    if model["family"] == "formula":
        return settings
    if model["family"] == "auto":
        if form == "qdot" or model["friction"] is True or loss in ("derivative", "next_step"):
            model["family"] = "lagrangian"
        else:
            model["family"] = "mechanical" if recorded and loss == "tuned" else "three_network"
    if model["steps"] is None:
        model["steps"] = OmegaConf.load(CONFIG_DIR / "model" / f"{model['family']}.yaml").steps
    if model["friction"] == "auto" and not (recorded and model["family"] in LAGRANGIAN_FAMILIES):
        model["friction"] = False
    return parse(Settings, values)


def for_recording(
    settings: Settings, recording: Recording, mass: Mass | None
) -> tuple[Settings, Form]:
    """The same for a recording, with its samples' form.

    Refuses a family that could not use all that is given."""
    assert isinstance(settings.system, RecordingSettings)
    recorded_momenta = "p" in recording.quantities
    if mass is not None and recorded_momenta and settings.model.family == "formula":
        raise InputError(MASS_IGNORED)
    if settings.model.family == "vehicle":
        if mass is not None and settings.system.mass is None:
            raise InputError("A vehicle's mass must be constant. Give numbers for it.")
        return settings, "qdot"
    if settings.model.family == "formula":
        return settings, "p" if mass is not None or recorded_momenta else "qdot"
    has_momenta = (mass is not None or recorded_momenta) and not recording.inputs
    chosen = with_network_family(settings, "p" if has_momenta else "qdot")
    model = chosen.model
    if recording.inputs and model.form == "p":
        raise InputError(f"model={model.family} takes no inputs. Use model=lagrangian.")
    if mass is not None and model.form == "qdot":
        if settings.system.mass is None or model.family == "lnn":
            raise InputError(
                "With inputs, friction or a Lagrangian model, mass must be constant and the "
                "model lagrangian. Give numbers for it, or leave it out."
            )
    elif mass is not None and recorded_momenta:
        raise InputError(MASS_IGNORED)
    return chosen, model.form


def with_formula_family(settings: Settings, family: str = "formula") -> Settings:
    values = settings.plain()
    values["model"] |= {"family": family, "steps": None}
    values["loss"] = OmegaConf.to_container(OmegaConf.load(CONFIG_DIR / "loss" / "tuned.yaml"))
    return parse(Settings, values)


def tries_formula_first(settings: Settings, given: Collection[str]) -> bool:
    """With model=auto, unless one of the keys that were `given` is one that only networks have."""
    trainer = settings.trainer
    plain = (
        trainer.max_steps == "auto" and trainer.world_size == 1 and settings.loss.name == "tuned"
    )
    return settings.model.family == "auto" and plain and not any(map(OF_NETWORKS.match, given))
