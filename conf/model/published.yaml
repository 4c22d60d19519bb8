# The paper's three networks as it describes them. Each paper_* experiment sets the widths.
family: three_network
steps: 300000
scaled: false
shortcuts: false
affine: true
symmetries: false
friction: false
energy: {width: 200, depth: 2, activation: tanh, lr: null}
rows: {width: 50, depth: 2, activation: tanh, lr: null}
multipliers: {width: 200, depth: 2, activation: tanh, lr: null}
