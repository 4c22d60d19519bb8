name: soap
lr: 1.0e-2
betas: [0.95, 0.99]
refresh_every: 40  # steps between two eigenbases
