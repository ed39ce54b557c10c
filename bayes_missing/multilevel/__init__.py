"""Rows within clusters: y_ij = μ + u_j + e_ij, with a covariance matrix for each of u and e."""
