"""Losses, optimisers and the steps of training. Lightning only drives them."""
