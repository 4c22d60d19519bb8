# The paper's noise: every training entry x becomes x (1 + eps), averaged over several copies.
sigma: 0.02
copies: 10
