name: soap
lr: 3.0e-3
betas: [0.95, 0.99]
refresh_every: 20  # steps between two eigenbases
