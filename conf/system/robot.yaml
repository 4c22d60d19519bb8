name: robot
_target_: nonholo.systems.robot.Robot
mass: 5.0
inertia: 0.1
offset: 0.05
wheel_radius: 0.05
track: 0.3
drag: 0.0  # to learn it too, add model.friction=true
samples: {train: 12000, validation: 3000, test: 5000}
box:
  x: [-3, 3]
  y: [-3, 3]
  heading: [-3.141592653589793, 3.141592653589793]
  speed: [-1.5, 1.5]
  turn_rate: [-3, 3]
  torque_left: [-0.2, 0.2]
  torque_right: [-0.2, 0.2]
start: {x: 0, y: 0, heading: 0, speed: 0.2, turn_rate: 0, torque_left: 0.01, torque_right: 0.03}
horizon: 5.0
