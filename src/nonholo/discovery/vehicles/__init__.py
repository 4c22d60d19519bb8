"""The moves that suit a driven vehicle, which is fitted to its own forecasts."""
