# The best recipe that we know. docs/spaces.md explains each key, and docs/performance.md its worth.
layers: {min: 0, max: 4}
width: auto
optimizer: [adamw, muon, adam, sgd, rmsprop]
lr: {min: 2e-3, max: 6e-2, log: true}
epochs: auto
batch_size: auto
activation: [leaky_relu, gelu, silu]
loss: [mse, huber]
dropout: [0, 0.1, 0.25]
weight_decay: {min: 5e-3, max: 0.3, log: true}
momentum: 0.9
beta2: 0.95
schedule: [constant, linear]
scaling: robust
target_scaling: [standard, log]
embedding: [piecewise, periodic, none]
bins: auto
frequency: {min: 0.1, max: 6, log: true}
one_hot_max: 32
target_encoding: [instead, added, none]
trend: [flat, damped, straight, ignored]
sparsity: [0.01, 0.04, 0.1]
averaging: 0.15
calibration: temperature
patience: 0.3
precision: auto
folds: auto
final_networks: auto
ensemble: true

# Unlike each other, so that one suits the table and together they blend well.
first:
  - &steps  # thresholds, as trees find them
    {layers: 3, width: 0.75x, epochs: 1x, batch_size: 1x, optimizer: adamw, lr: 0.015,
     weight_decay: 0.03, activation: leaky_relu, loss: mse, dropout: 0, schedule: constant,
     target_scaling: standard, embedding: piecewise, bins: 0.7x, frequency: 0.6, sparsity: 0.01,
     target_encoding: instead, trend: flat}
  - &smooth  # smooth functions of many columns at once
    {<<: *steps, optimizer: muon, lr: 0.03, weight_decay: 0.1, batch_size: 2x, activation: gelu,
     embedding: none, bins: 0.2x, frequency: 0.2, trend: straight}
  - &waves
    {<<: *smooth, width: 0.5x, lr: 0.04, schedule: linear, activation: leaky_relu,
     embedding: periodic, bins: 0.3x, frequency: 4, target_encoding: none, trend: ignored}
  - &noisy  # few columns matter
    {<<: *steps, layers: 2, width: 0.625x, activation: silu, dropout: 0.1, sparsity: 0.04,
     bins: 1.5x, frequency: 1, target_encoding: added, trend: damped}
  - &shallow  # nearly additive, perhaps on a log scale
    {<<: *steps, layers: 1, width: 1.5x, batch_size: 0.5x, lr: 0.005, activation: silu, loss: huber,
     target_scaling: log, bins: 0.2x, frequency: 0.3, sparsity: 0.1, trend: best}
  - {<<: *smooth, width: 0.5x, epochs: 2x, lr: 0.025, activation: leaky_relu,
     embedding: piecewise, bins: 0.6x, frequency: 1, target_encoding: added, trend: best}
  - {like: best, width: 1.5x, epochs: 1.5x}
  - {<<: *steps, width: 1x, activation: gelu, embedding: periodic, bins: 0.3x, frequency: 3,
     target_encoding: best, trend: best}
  - {like: best, epochs: 3x, schedule: linear}
  - {<<: *shallow, layers: 0, batch_size: 1x, lr: 0.01, schedule: linear, bins: 0.3x}
  - {<<: *noisy, width: 1.5x, epochs: 1.5x, lr: 0.02, dropout: 0.25, sparsity: 0.1,
     embedding: periodic, bins: 0.2x, frequency: 1, target_encoding: best, trend: best}
  - {<<: *steps, layers: 2, width: 1x, lr: 0.01, activation: silu, schedule: linear, embedding: none,
     target_encoding: best, trend: best}
  - {like: best, layers: 3, width: 2.5x, epochs: 2x}
