import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from saliq.methods.leg.total_variation import difference_matrix
from saliq.perturbations import designs
from saliq.perturbations.covariance import Covariance

sides = st.integers(1, 9)


@given(sides, sides)
def test_the_dct_form_is_the_papers_matrix(rows, columns):
    p, d = rows * columns, difference_matrix(rows, columns).toarray()
    sigma = 0.3**2 * (d.T @ d + 1 / p)
    inverse = np.linalg.inv(sigma)
    covariance = Covariance.laplacian((rows, columns), 0.3)
    root = covariance.colour(np.eye(p)).reshape(p, p)
    solved = covariance.solve(np.eye(p).reshape(p, rows, columns))
    np.testing.assert_allclose(root.T @ root, sigma, atol=1e-12)
    np.testing.assert_allclose(solved.reshape(p, p), inverse, atol=1e-9)
    np.testing.assert_allclose(covariance.cell_precision().ravel(), np.diag(inverse))
    np.testing.assert_allclose(covariance.edge_precision(), np.diag(d @ inverse @ d.T))


@given(st.integers(1, 150), st.integers(0, 99))
def test_a_frame_drawn_in_parts_is_orthogonal_and_bounded(cells, seed):
    frame = np.vstack(list(designs.frame(designs.generator(seed), cells, 1 + cells // 3)))
    np.testing.assert_allclose(frame.T @ frame, cells * np.eye(cells), atol=1e-9)
    assert np.abs(frame).max() <= np.sqrt(2) + 1e-12
