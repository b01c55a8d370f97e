"""A stored model: its networks, its task, and its answers for raw rows.

Exports and MLflow models carry a copy of this package, so it uses relative imports only. Only
`features`, `hints`, `trend`, `network` and `predictor` import torch, which takes a second to load.
"""
