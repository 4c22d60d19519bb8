"""First weights from least squares, so that training starts near its goal."""
