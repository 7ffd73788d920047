"""Simulated tables, with features in rows. Each is the same on every run."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]
Integers = NDArray[np.integer]


def hours(samples: int) -> Floats:
    """Evenly spaced times over two days."""
    return np.arange(samples) * 48.0 / samples


def z_scores(values: Floats) -> Floats:
    centred: Floats = values - values.mean(axis=1, keepdims=True)
    scaled: Floats = centred / centred.std(axis=1, ddof=1, keepdims=True)
    return scaled


def unit_rows(values: Floats, dtype: type[np.floating] = np.float32) -> Floats:
    """Rows whose dot products are their correlations, as `dtype`."""
    return np.asarray(z_scores(values) / (values.shape[1] - 1) ** 0.5, dtype)


def cosines(rows: int, samples: int, noise: float = 0.0) -> Floats:
    """Damped cosines of amplitude 1. Like fitted curves they are a continuum, with no gaps."""
    rng, times = np.random.default_rng(1), hours(samples)
    shape = (rows, 1)
    period = np.where(
        rng.random(shape) < 0.6, rng.normal(24, 1.5, shape), rng.uniform(8, 40, shape)
    )
    wave = np.cos(2 * np.pi * (times / period + rng.random(shape)))
    envelope = np.exp(-rng.normal(0, 0.05, shape) * (times - 24) / 2)
    values: Floats = envelope * wave + rng.normal(0, noise, (rows, samples))
    return values


def transcripts(rows: int, samples: int) -> Floats:
    """Log expression, with a rhythm in every third row."""
    rng = np.random.default_rng(2)
    values: Floats = rng.normal(8, 1.5, (rows, 1)) + rng.normal(0, 0.25, (rows, samples))
    values[::3] += cosines(len(values[::3]), samples)
    return values


def simulate_cohort(
    row_count: int, sample_count: int, factor_count: int
) -> tuple[Floats, Integers, Floats]:
    """Returns log expression, and each row's latent factor index and loading (0 to 0.95)."""
    rng = np.random.default_rng(3)
    factors = rng.normal(size=(factor_count, sample_count))
    factor_indices = rng.integers(factor_count, size=row_count)
    loadings = rng.uniform(0, 0.95, (row_count, 1))
    noise = rng.normal(size=(row_count, sample_count))
    values = 8 + loadings * factors[factor_indices] + np.sqrt(1 - loadings**2) * noise
    return values, factor_indices, loadings[:, 0]


def cohort(rows: int, samples: int, factors: int = 8) -> Floats:
    """Log expression in which each row follows one latent factor, from not at all to closely."""
    return simulate_cohort(rows, samples, factors)[0]


def walks(rows: int, samples: int) -> Floats:
    return z_scores(np.random.default_rng(4).normal(size=(rows, samples)).cumsum(axis=1))


def responses(rows: int, samples: int) -> Floats:
    """Five smooth shapes in noise, with every fifth row only noise."""
    rng, x = np.random.default_rng(5), np.linspace(0, 1, samples)
    shapes = z_scores(np.array([x, -x, np.sin(np.pi * x), -np.sin(np.pi * x), np.sin(6.3 * x)]))
    signal = shapes[rng.integers(5, size=rows)]
    signal[::5] = 0
    values: Floats = signal + rng.normal(0, 0.5, (rows, samples))
    return values


def with_gaps(values: Floats, share: float = 0.1) -> Floats:
    return np.where(np.random.default_rng(6).random(values.shape) < share, np.nan, values)


def ids(rows: int) -> list[str]:
    return [f"g{row}" for row in range(rows)]


def sample_names(samples: int) -> list[str]:
    return [f"{time:.6g}h" for time in hours(samples)]
