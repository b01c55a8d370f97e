"""What a stored model needs to turn raw rows into answers.

Exports and MLflow models carry a copy of this package, so it uses relative imports only. This file
imports nothing, so that reading a table never loads torch.
"""
