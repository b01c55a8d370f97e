# One network wins, on one validation split. It starts with the two models of a first tutorial.
extends: plain
folds: 1
ensemble: false
first:
  - {widths: [], optimizer: adam, lr: 0.001, epochs: 1000, batch_size: full}
  - {widths: [16, 8, 4], optimizer: adam, lr: 0.001, epochs: 1000, batch_size: full}
