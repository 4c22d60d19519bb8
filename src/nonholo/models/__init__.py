"""What every fitted model has, and the dynamics of those that are symbolic equations."""
