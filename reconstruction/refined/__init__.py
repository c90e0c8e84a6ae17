"""The default method: phase and absorption fitted to the full wave model.

`wave` is the model, `noise` and `misfit` weigh the data, `prior` weighs the sample, and
`objective` joins them. `scaling` and `descent` minimise that, and `fit` runs the rounds.
`planes`, `grid` and `band` hold the data, and `smoothness` tells a sample without detail.
`beam`, `condenser`, `dust` and `align` deal with the bench. `turns` gives steep objects their
height, with `rims` and `domes`. `mistakes` refuses a z list that the frames do not follow.
"""

from .method import solve

__all__ = ["solve"]
