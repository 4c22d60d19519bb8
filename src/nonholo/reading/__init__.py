"""Files as users save them, read into recordings. `reader.py` lists the steps."""
