name: appell
_target_: nonholo.systems.appell.Appell
mass: 1.0
slope: 0.5
stiffness: 1.0
lift: 0.3
samples: {train: 8000, validation: 2000, test: 2000}
box:
  x: [-2.5, 2.5]
  y: [-2.5, 2.5]
  z: [-1, 5]
  speed: [0.8, 3]
  course: [-3.141592653589793, 3.141592653589793]
start: {x: 1.2, y: 0, z: 0, speed: 1.6, course: 1.5707963267948966}
horizon: 4.0
