name: double_pendulum
_target_: nonholo.systems.double_pendulum.DoublePendulum
masses: [1.0, 1.0]
lengths: [1.0, 1.0]
gravity: 9.8
# One trajectory from rest at 3 pi/7 and 3 pi/4, sampled once a second: first the training
# samples, then the test samples, then the validation samples.
release: [1.3463968515384828, 2.356194490192345]
samples: {train: 1500, validation: 300, test: 1500}
# The same energy, but no point of that trajectory.
start: {theta1: 1.3463968515384828, theta2: -2.356194490192345, theta1_dot: 0, theta2_dot: 0}
horizon: 5.0
