name: trailers
_target_: nonholo.systems.trailers.Trailers
trailers: 2  # n = trailers + 3 coordinates, and trailers + 1 constraints
mass: 1.0
inertia: 0.2
length: 1.0
stiffness: 0.5
samples: {train: 24000, validation: 2000, test: 2000}
box:
  x: [-3, 3]
  y: [-3, 3]
  heading: [-3.141592653589793, 3.141592653589793]
  bend: [-0.4, 0.4]
  speed: [-1.5, 1.5]
  turn_rate: [-1, 1]
start: {x: 0, y: 0, heading: 0, bend: 0.1, speed: 1, turn_rate: 0}
horizon: 2.0
