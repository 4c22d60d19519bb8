# L, friction, B(q) u and the constraints as short sums of terms, fitted under one noise model.
# Of the other keys it uses only affine and friction.
defaults:
  - mechanical
  - _self_

family: formula
steps: null
