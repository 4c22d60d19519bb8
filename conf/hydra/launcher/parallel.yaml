# A sweep's jobs side by side on this machine. joblib divides the threads among them.
defaults:
  - joblib

n_jobs: -1  # one for each core
batch_size: 1
