"""Files as users save them, read into recordings."""
