# What `default` means with --model: how a network of your own is fed and trained.
extends: default
optimizer: [adamw, muon, adam]
lr: {min: 5e-4, max: 3e-2, log: true}
weight_decay: {min: 1e-4, max: 0.2, log: true}
embedding: none  # so that each number is one input
bins: 16
frequency: 1

first:
  - &usual
    {epochs: 1x, batch_size: 2x, optimizer: adamw, lr: 0.005, weight_decay: 0.03, loss: mse,
     schedule: linear, target_scaling: standard, target_encoding: instead, trend: flat}
  - {<<: *usual, optimizer: muon, lr: 0.015, weight_decay: 0.1, target_encoding: added,
     trend: straight}
  - {<<: *usual, lr: 0.002, batch_size: 1x, loss: huber, target_scaling: log, target_encoding: none,
     trend: ignored}
