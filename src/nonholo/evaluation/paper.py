"""The results of Puiggros and Phani, arXiv 2412.03018: Tables 5 and 6, and supplement Table 2."""

from typing import NamedTuple

from nonholo.settings import Settings, SystemSettings


class Published(NamedTuple):
    hours: float
    force_error: float
    energy_error_percent: float
    lyapunov_exponent: float


# By system, and whether the data are noisy.
RESULTS = {
    ("disk", False): Published(228.91, 0.0004, 0.0001, 0.4489),
    ("ball_solid", False): Published(18.43, 0.0004, 0.004, 0.6082),
    ("ball_hollow", False): Published(15.31, 0.0004, 0.005, 0.3583),
    ("particle", False): Published(7.29, 0.0018, 0.076, 0.2047),
    ("disk", True): Published(22.03, 0.0102, 0.25, 0.5822),
    ("ball_solid", True): Published(15.19, 0.0132, 0.084, 0.1407),
    ("ball_hollow", True): Published(15.06, 0.0196, 0.134, 0.4493),
    ("particle", True): Published(7.97, 0.0125, 0.303, 0.2118),
}


def published(settings: Settings) -> Published | None:
    """The paper's figures for this system and noise, if it has any."""
    noise = settings.noise
    if not isinstance(settings.system, SystemSettings) or settings.system.file:
        return None
    if noise.sigma and (noise.sigma, noise.copies) != (0.02, 10):
        return None
    return RESULTS.get((settings.system.name, noise.sigma > 0))


def caveat(settings: Settings) -> str:
    text = (
        "The paper (arXiv 2412.03018) scores on its validation set, and publishes neither its "
        "hardware, constants, horizons, ball's sampling box nor energy denominator. "
        "Its growth exponent cannot be compared with ours."
    )
    if (settings.system.model_extra or {}).get("unit_quaternion"):
        text += (
            " Its ball has two constraints and this real ball has three, so only "
            "system.unit_quaternion=false is like for like."
        )
    return text
