"""Where the samples of a run come from."""
