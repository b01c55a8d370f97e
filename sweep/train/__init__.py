"""The tuned training step: arrays and a spec in, a result out.

`task`, `dataset`, `metrics` and `cost` need only numpy, so the coordinator never imports torch.
"""
