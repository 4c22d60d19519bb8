checkpoint_seconds: 10.0  # between two writes of last.ckpt
deviations: true  # log the true and the learned constraint deviation at each validation
progress_bar: true
