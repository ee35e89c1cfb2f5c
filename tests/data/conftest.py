import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def frame():
    """Sixty rows: numbers a, b and c, factors f and g, and a response y."""
    random = np.random.default_rng(0)
    numbers = pd.DataFrame(random.uniform(1, 9, (60, 4)), columns=["a", "b", "c", "y"])
    labels = {"f": random.choice(["u", "v", "w"], 60), "g": random.choice(["p", "q"], 60)}
    return numbers.assign(**labels)[["a", "b", "c", "f", "g", "y"]]
