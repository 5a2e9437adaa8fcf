"""A user's problem in plain NumPy, with no minimizer and no distance."""

import numpy as np

import nsenv

ID = "lab/Soft-v0"

nsenv.register(
    ID,
    loss=nsenv.Loss(
        value=lambda x, theta: np.sqrt(1 + (x - theta) ** 2).sum(),
        gradient=lambda x, theta: (x - theta) / np.sqrt(1 + (x - theta) ** 2),
        gradient_bound=2.0,
    ),
    domain=nsenv.Box(-1, 1, dim=2),
    parameters=nsenv.Box(-1.5, 1.5, dim=2),
)
