"""Lightning: the module, its data, callbacks and trainer."""
