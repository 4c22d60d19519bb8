"""The stages that `pipeline` puts in order. Each gives a more complete `Problem`."""
