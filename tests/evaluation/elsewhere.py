"""Made-up people, each with a network of their own, and scanners that differ."""

import numpy as np
import pandas as pd

REGIONS = 30
SHARED = np.random.default_rng(0).normal(size=(6, REGIONS))


def brain(random, strength=1.0):
    own = strength * (SHARED + 0.6 * random.normal(size=SHARED.shape))
    return np.vstack([own, 2 * np.eye(REGIONS)])


def scan(random, mixing, volumes=200, noise=0.0):
    """`noise` is the scanner's, as a share of the signal's SD."""
    series = random.normal(size=(volumes, len(mixing))) @ mixing
    return series + noise * series.std(axis=0) * random.normal(size=series.shape)


def cohort(seed, n, *, noise=0.0, strengths=(1, 0.75), prefix="sub-", site=None):
    """The classes take turns. Each has connections of its own strength."""
    random = np.random.default_rng(seed)
    classes = np.arange(n) % len(strengths)
    scans = [scan(random, brain(random, strengths[k]), noise=noise) for k in classes]
    labels = pd.DataFrame(
        {
            "participant_id": [f"{prefix}{number:03}" for number in range(n)],
            "group": np.array(["control", "patient", "severe"])[classes],
            "strength": np.array(strengths)[classes] + 0.02 * random.normal(size=n),
            "age": random.uniform(8, 18, n).round(1),
        }
    )
    return scans, labels.assign(site=site) if site else labels


def joined(*cohorts):
    scans = [each for of_cohort, _ in cohorts for each in of_cohort]
    return scans, pd.concat([labels for _, labels in cohorts], ignore_index=True)
