name: disk
_target_: nonholo.systems.disk.Disk
mass: 1.0
radius: 1.0
inertia: 0.5
gravity: 9.81
samples: {train: 48000, validation: 3000, test: 5000}
box:
  x: [-2.5, 2.5]
  y: [-2.5, 2.5]
  theta: [0.23561944901923448, 0.5497787143782138]  # 0.6 to 1.4 times pi/8
  psi: [0, 6.283185307179586]
  phi: [0, 6.283185307179586]
  p_theta: [-0.4, 0.4]
  p_psi: [-0.273, -0.117]
  p_phi: [0.684, 1.596]
solve_for: [p_x, p_y]
start:  # steady rolling, with the centre on a circle of radius 2
  x: 2
  y: 0
  theta: 0.39269908169872414
  psi: 0
  phi: 0
  p_theta: 0
  p_psi: -0.19396064544875893
  p_phi: 1.1456956696247431
horizon: 10.0
