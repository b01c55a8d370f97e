"""One trial: arrays and a plan in, a result out. `trial.py` is the place to start reading.

`plan`, `dataset`, `splits` and `cost` need no torch, so the coordinator never imports it.
"""
