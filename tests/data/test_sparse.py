import numpy as np
import pytest
from scipy import sparse

from parsubset.design.preparing import prepare


@pytest.mark.parametrize("kind", ["matrix", "array"])
@pytest.mark.parametrize("layout", ["bsr", "coo", "csc", "csr", "dia", "dok", "lil"])
def test_sparse_x_is_read_as_its_dense_twin(layout, kind):
    dense = np.array([[0, 2], [1, 0], [0, 0], [np.nan, 3], [4, 5]])
    x = getattr(sparse, f"{layout}_{kind}")(dense)
    design = prepare(x, [1, 2, 4, 3, 7])
    np.testing.assert_array_equal(design.x, dense[[0, 1, 2, 4]])
