"""A robot from its URDF: a tree of links, which may roll on a floor."""
