# The best recipe that we know. docs/spaces.md explains each key.
layers: {min: 0, max: 4}
width: auto
optimizer: [adamw, muon, adam, sgd, rmsprop]
lr: {min: 1e-3, max: 6e-2, log: true}
epochs: auto
batch_size: auto
activation: [silu, relu, gelu]
loss: [mse, huber]
dropout: [0, 0.1, 0.25]
weight_decay: {min: 1e-3, max: 0.5, log: true}
momentum: 0.9
beta2: 0.95
schedule: [constant, linear, cosine]
scaling: robust
target_scaling: [standard, log]
embedding: [piecewise, periodic, none]
bins: {min: 4, max: 48, log: true}
frequency: {min: 0.1, max: 5, log: true}
one_hot_max: 16
sparsity: [0, 0.03, 0.1]
averaging: 0.2
patience: 0.3
precision: auto
folds: auto
ensemble: true
first:
  - &base {layers: 3, width: 1x, epochs: 1x, batch_size: 1x, optimizer: adamw, lr: 0.01, activation: silu, loss: mse,
     dropout: 0, weight_decay: 0.05, schedule: constant, target_scaling: standard, embedding: piecewise, bins: 24, frequency: 0.5, sparsity: 0}
  - {<<: *base, embedding: periodic, frequency: 3, bins: 16}
