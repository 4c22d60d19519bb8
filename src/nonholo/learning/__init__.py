"""The training of networks, without Lightning."""
