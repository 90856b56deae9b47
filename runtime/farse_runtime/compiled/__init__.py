"""Support for Numba kernels: vectors, matrix tiles and records. It knows nothing of networks."""
