"""The stages that `pipeline` puts in order."""
