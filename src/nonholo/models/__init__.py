"""Learned models: networks, scaling, families, losses and starting weights."""
