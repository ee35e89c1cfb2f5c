"""A polynomial trend surface in raw map coordinates, on simulated sites.

The sites lie within three degrees of each other, far from the origin, so the powers of latitude
and longitude are nearly collinear. The search needs no centring to tell them apart.
"""

import numpy as np
import pandas as pd

import parsubset

DEGREE = 4


def true_height(lat, lon):
    """A tilted bowl."""
    return 200 + 30 * (lat - 47.5) ** 2 + 20 * (lon + 122) ** 2 + 8 * (lon + 122)


def powers(lat, lon):
    """Every product of powers of the coordinates, up to the degree."""
    exponents = [(i, total - i) for total in range(1, DEGREE + 1) for i in range(total, -1, -1)]
    return pd.DataFrame({f"lat{i}_lon{j}": lat**i * lon**j for i, j in exponents})


rng = np.random.default_rng(0)
lat, lon = rng.uniform(46, 49, 300), rng.uniform(-123.5, -120.5, 300)
height = pd.Series(true_height(lat, lon) + rng.normal(0, 2, 300), name="height")

result = parsubset.best_subsets(powers(lat, lon), height)
print(result, end="\n\n")

model = result.best("bic")
print(model.summary(), end="\n\n")

sites = pd.DataFrame({"lat": [46.5, 47.5, 48.5], "lon": [-123.0, -122.0, -121.0]})
sites["true"] = true_height(sites["lat"], sites["lon"])
sites["predicted"] = model.predict(powers(sites["lat"], sites["lon"]))
print(sites.round(1).to_string(index=False))
