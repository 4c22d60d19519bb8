name: ball_solid
_target_: nonholo.systems.ball.Ball
mass: 1.0
radius: 1.0
inertia: 0.4
table_rate: 2.0
unit_quaternion: true  # false gives the ball as the paper prints it
samples: {train: 12000, validation: 3000, test: 5000}
box:
  x: [-1.25, 1.25]
  y: [-1.25, 1.25]
  e0: [-1, 1]
  e1: [-1, 1]
  e2: [-1, 1]
  e3: [-1, 1]
  p_e0: [-1.5, 1.5]
  p_e1: [-1.5, 1.5]
  p_e2: [-1.5, 1.5]
  p_e3: [-1.5, 1.5]
solve_for: [p_x, p_y]
start:
  x: 0.0264
  y: 0.1283
  e0: 0.2644
  e1: 0.962
  e2: -0.0423
  e3: -0.0535
  p_e0: -0.1993
  p_e1: 0.0486
  p_e2: -0.1246
  p_e3: -0.0131
horizon: ${if:${.unit_quaternion},10.0,3.0}  # the printed ball leaves the box after 3 s
