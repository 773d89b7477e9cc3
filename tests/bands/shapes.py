"""Simulated service metrics, with nothing wrong in them."""

import numpy as np

START = np.datetime64("2026-03-02", "us").astype(np.int64)


def times_of(count, step_seconds=300):
    return START + np.arange(count) * round(step_seconds * 10**6)


def shapes(step_seconds, days, seed):
    rng, count = np.random.default_rng(seed), round(days * 86400 / step_seconds)
    hours = np.arange(count) * step_seconds / 3600
    cycle = 1 + 0.6 * np.sin(2 * np.pi * hours / 24)
    return times_of(count, step_seconds), {
        "steady": rng.normal(100, 5, count),
        "skewed": rng.lognormal(4, 0.5, count),
        "spiky": rng.normal(20, 1, count) + (rng.random(count) < 0.02) * rng.uniform(20, 40, count),
        "daily cycle": 200 * cycle * rng.normal(1, 0.05, count),
        "nightly job": rng.normal(10, 1, count) + 60 * (hours % 24 // 1 == 3),
        "requests": rng.poisson(40 * cycle).astype(float),
        "rare errors": rng.poisson(0.2, count).astype(float),
        "percent good": 100 * rng.binomial(2000, 0.998, count) / 2000,
        "growth": rng.normal(100, 2, count) * 1.03 ** (hours / 24),
    }
