sigma: 0.0
copies: 1
