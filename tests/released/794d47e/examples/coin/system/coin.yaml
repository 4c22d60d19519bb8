name: coin
_target_: coin.Coin  # the class Coin in coin.py
mass: 1.0
radius: 0.5
slope: 0.1
samples: {train: 12000, validation: 3000, test: 5000}
box:
  x: [-2, 2]
  y: [-2, 2]
  heading: [-3.1416, 3.1416]
  roll: [-3.1416, 3.1416]
  p_heading: [-0.2, 0.2]
  p_roll: [-0.5, 0.5]
solve_for: [p_x, p_y]
start: {x: 0, y: 0, heading: 0, roll: 0, p_heading: 0.1, p_roll: 0.2}
horizon: 8.0
