"""The paper's linear program with every matrix written out: the tests' oracle."""

import numpy as np
from scipy.optimize import linprog


class DenseProgram:
    """minimise ‖Dg‖₁ subject to ‖D⁺ᵀ(b − Σg)‖∞ ≤ K‖D⁺ᵀb‖∞, with Σ = σ²(DᵀD + 11ᵀ/p)."""

    def __init__(self, b, sigma, k):
        (rows, columns), p = b.shape, b.size
        self.d = np.vstack(
            [
                np.kron(np.diff(np.eye(rows), axis=0), np.eye(columns)),
                np.kron(np.eye(rows), np.diff(np.eye(columns), axis=0)),
            ]
        )
        covariance = sigma**2 * (self.d.T @ self.d + np.ones((p, p)) / p)
        lift = np.linalg.pinv(self.d).T
        self.a, self.c = lift @ covariance, lift @ b.ravel()
        self.limit = k * np.abs(self.c).max()

    def solve(self):
        """The optimum, by HiGHS, over g and t ≥ |Dg|."""
        (edges, p), d, a = self.d.shape, self.d, self.a
        one = np.eye(edges)
        solved = linprog(
            np.r_[np.zeros(p), np.ones(edges)],
            np.block([[d, -one], [-d, -one], [a, 0 * one], [-a, 0 * one]]),
            np.r_[np.zeros(2 * edges), self.limit + self.c, self.limit - self.c],
            bounds=(None, None),
        )
        assert solved.success
        return solved.fun

    def objective(self, g):
        return np.abs(self.d @ g.ravel()).sum()

    def violation(self, g):
        return np.abs(self.c - self.a @ g.ravel()).max() - self.limit
