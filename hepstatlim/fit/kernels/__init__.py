"""The numba kernels: the deviance of a binned model, its derivatives and its minimum."""
