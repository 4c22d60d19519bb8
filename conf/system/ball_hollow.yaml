defaults:
  - ball_solid
  - _self_

name: ball_hollow
inertia: 0.6666666666666666
