# Loss 7 with scaled residuals, an orthonormal A, and its second term split between H and lambda.
name: tuned
velocity_weight: 1.0
force_weight: 1.0
constraint_weight: 1.0
