# Textbook PyTorch: nn.Linear and ReLU on standardised inputs, with torch.optim's defaults.
extends: default
layers: {min: 0, max: 4}
width: {min: 4, max: 256, log: true}
optimizer: [adam, adamw, sgd, rmsprop]
lr: {min: 1e-4, max: 3e-2, log: true}
epochs: {min: 10, max: 300, log: true}
batch_size: [32, 64, 128, 256]

activation: relu
loss: mse
dropout: 0
weight_decay: default
momentum: 0
beta2: 0.999
schedule: constant
scaling: standard
target_scaling: standard
embedding: none
bins: 16
frequency: 1
one_hot_max: 1024
target_encoding: none
trend: none
sparsity: 0
averaging: 0
calibration: none
patience: 1
precision: float32
final_networks: 0
first: []
