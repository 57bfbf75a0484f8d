"""The covariance Σ of a perturbation on a grid. The orthonormal 2-D DCT-II diagonalises it."""

from dataclasses import dataclass

import numpy as np
import scipy  # It loads scipy.fft on first use, and the default method has none.

from saliq.arrays import Floats


@dataclass(frozen=True)
class Covariance:
    eigenvalues: Floats
    """Their shape is rows × columns, in DCT order."""

    @classmethod
    def laplacian(cls, grid: tuple[int, int], sigma: float) -> "Covariance":
        """Return the paper's Σ = σ²(DᵀD + 11ᵀ/p)."""
        rows, columns = (2 - 2 * np.cos(np.pi * np.arange(n) / n) for n in grid)
        eigenvalues = np.add.outer(rows, columns)
        eigenvalues[0, 0] = 1
        return cls(sigma**2 * eigenvalues)

    def colour(self, white: Floats) -> Floats:
        """Turn draws of covariance I (n × p) into draws of covariance Σ (n × rows × columns)."""
        scaled: Floats = white.reshape(-1, *self.eigenvalues.shape) * np.sqrt(self.eigenvalues)
        return _from_dct(scaled)

    def solve(self, b: Floats) -> Floats:
        """Return Σ⁻¹b, over the last two axes."""
        return _from_dct(scipy.fft.dctn(b, axes=(-2, -1), norm="ortho") / self.eigenvalues)

    def cell_precision(self) -> Floats:
        """Return diag(Σ⁻¹), as rows × columns."""
        return self._diagonal(*self._eigenvectors())

    def edge_precision(self) -> Floats:
        """Return diag(DΣ⁻¹Dᵀ), with one entry for each pair of neighbours."""
        rows, columns = self._eigenvectors()
        parts = self._diagonal(np.diff(rows), columns), self._diagonal(rows, np.diff(columns))
        return np.concatenate([part.ravel() for part in parts])

    def _eigenvectors(self) -> list[Floats]:
        return [scipy.fft.dct(np.eye(n), axis=0, norm="ortho") for n in self.eigenvalues.shape]

    def _diagonal(self, rows: Floats, columns: Floats) -> Floats:
        return (rows**2).T @ (1 / self.eigenvalues) @ columns**2


def _from_dct(coefficients: Floats) -> Floats:
    return np.asarray(scipy.fft.idctn(coefficients, axes=(-2, -1), norm="ortho"))
