depth: [1, 3]
width: [16, 256]
activation: [relu, tanh, sigmoid]
dropout: [0.0, 0.5]
learning_rate: [0.001, 0.03]
weight_decay: [0.0001, 0.5]
# These two are searched only with tuning.length. null leaves one off.
weight_penalty: [0.00001, 0.02]
column_penalty: [0.0001, 0.2]
# The paper's architectures are tried first.
start: [[100, 30], [200, 60], [80, 30, 30], [80, 20], [80, 30]]
