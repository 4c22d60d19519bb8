"""Run folders and the files in them. Nothing that is read here can run code."""
