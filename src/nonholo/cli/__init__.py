"""The commands. Heavy imports wait until the settings have been checked."""
