forces:
  arm: k*current - c*arm_dot
lagrangian: arm_dot**2/2 + w*cos(arm)
states:
  current: (volts - current - e*arm_dot)/lag
