max_steps: auto  # model.steps, or fewer if the model becomes exact to rounding
max_time: null  # seconds or HH:MM:SS; the run then depends on the machine's speed
batch_size: 256  # over all devices together
validate_every: 500  # steps
precision: 32  # of training; stored models and metrics are float64
accelerator: auto  # a GPU where there is one and the networks are large enough to gain from it
devices: 1
num_nodes: 1
threads: 1  # of torch and BLAS, for each process; null uses every core, which pays only for wide networks
