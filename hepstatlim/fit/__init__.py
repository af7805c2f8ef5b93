"""Likelihoods and their minimisation: the compiled kernels, and iminuit."""
