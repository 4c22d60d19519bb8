# Loss 7 as printed, averaged over the batch.
name: published
velocity_weight: 1.0
force_weight: 1.0
constraint_weight: 1.0
