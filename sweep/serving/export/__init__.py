"""A folder that predicts without `sweep`. `folder.py` writes it."""
