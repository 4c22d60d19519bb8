# H = 1/2 p' M(q)^-1 p + V(q), learned constraints, and multipliers in closed form.
family: mechanical
steps: 12500  # what trainer.max_steps=auto allows
scaled: true  # scale by the training data's spread, and feed angles as sine and cosine
shortcuts: true  # a polynomial path beside each network, fitted before training
affine: true  # learn b; false fixes it at zero
symmetries: true  # find the inputs that a network does not need, and whether b is zero
friction: auto  # for Lagrangian families; auto is off for a known system, and tried on a recording
# A null lr means optimizer.lr.
energy: {width: 64, depth: 2, activation: silu, lr: null}
rows: {width: 64, depth: 2, activation: silu, lr: null}  # the constraints [A, b]
