name: adam
lr: 3.0e-3
betas: [0.9, 0.999]
