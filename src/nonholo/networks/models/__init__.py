"""The layers, and the families that are put together from them."""
