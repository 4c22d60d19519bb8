"""The keys of `callbacks`."""

from nonholo.settings.section import Positive, Section


class CallbackSettings(Section):
    checkpoint_seconds: Positive
    deviations: bool
    progress_bar: bool
