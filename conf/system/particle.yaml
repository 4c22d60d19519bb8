name: particle
_target_: nonholo.systems.particle.Particle
mass: 1.0
gravity: 9.81
samples: {train: 5000, validation: 2000, test: 5000}
box:
  x: [-3, 3]
  y: [-3, 3]
  z: [-3, 3]
  p_x: [-3, 3]
  p_y: [-3, 3]
solve_for: [p_z]
start: {x: 1, y: 1, z: 1, p_x: 1, p_y: 1}
horizon: 1.0  # it leaves the box at 1.01 s
