"""Projects laid out as CONN's conn_process.m writes them."""

import numpy as np
from scipy.io import savemat
from scipy.stats import gamma

TISSUES = ["Grey Matter", "White Matter", "CSF"]
NETWORKS = ["networks.DefaultMode.MPFC (1,55,-3)", "networks.DefaultMode.PCC (1,-61,38)"]
ATLAS = [f"atlas.R{number} r (Region {number} Right)" for number in range(1, 7)]
REGIONS = NETWORKS + ATLAS
TR = 2.0


def cells(items):
    array = np.empty((1, len(items)), dtype=object)
    for place, item in enumerate(items):
        array[0, place] = item
    return array


def save(path, **variables):
    path.parent.mkdir(parents=True, exist_ok=True)
    savemat(path, variables, do_compression=True, oned_as="column")
    return path


def centre(name):
    return np.array(
        [[10.0 * REGIONS.index(name) - 30, 5, 20]] if name in REGIONS else [[1, 2, 3.0]]
    )


def convolved(on):
    """Blocks convolved with the canonical haemodynamic response, and zero outside them."""
    seconds = (np.arange(16) + 0.5) * TR
    response = gamma.pdf(seconds, 6) - gamma.pdf(seconds, 16) / 6
    return np.maximum(np.convolve(on, response / response.sum())[: len(on)], 0)


def series_file(
    project, subject, values, condition=1, name="rest", weights=None, sessions=1, **covariates
):
    """`values` has a column for each of REGIONS, and every session's volumes."""
    n_volumes = len(values)
    weights = np.ones(n_volumes) if weights is None else weights
    numbers = np.tile(np.arange(1.0, n_volumes // sessions + 1), sessions) * (weights > 0)
    rng = np.random.default_rng(subject)
    tissues = [rng.normal(size=(n_volumes, components)) for components in (1, 16, 16)]
    covariates = {"scrubbing": np.zeros((n_volumes, 0))} | covariates
    covariates[f"Effect of {name}"] = weights
    data = cells([*tissues, *values.T, *covariates.values()])
    centres = [*map(centre, TISSUES + REGIONS), *[np.full((1, 3), np.nan)] * len(covariates)]
    return save(
        project / f"results/preprocessing/ROI_Subject{subject:03}_Condition{condition:03}.mat",
        data=data,
        d1data=data,
        names=cells(TISSUES + REGIONS + list(covariates)),
        xyz=cells(centres),
        source="DATA_Subject001_Session001.mat",
        conditionweights=cells([weights, weights**2, weights, numbers, numbers]),
        conditionname=name,
        crop=0,
    )


def all_volumes_file(project, subject, values):
    return save(
        project / f"results/preprocessing/ROI_Subject{subject:03}_Condition000.mat",
        data=cells([*np.ones((3, len(values))), *values.T]),
        names=cells(TISSUES + REGIONS),
        xyz=cells([*map(centre, TISSUES + REGIONS)]),
        data_sessions=np.ones(len(values)),
        conditionsnames=cells(["rest"]),
    )


def fisher_z(values):
    with np.errstate(divide="ignore", invalid="ignore"):
        z = np.arctanh(np.corrcoef(values.T))
    np.fill_diagonal(z, np.nan)
    return z


def networks_file(project, z, subject=None, condition=1, sources=REGIONS, analysis="RRC_01"):
    """`z` has a row and a column for each of REGIONS, and a page for each person if no subject."""
    targets = sources + [name for name in REGIONS if name not in sources]
    rows, columns = ([REGIONS.index(name) for name in names] for names in (sources, targets))
    whose = f"Subject{subject:03}_" if subject else ""
    return save(
        project / f"results/firstlevel/{analysis}/resultsROI_{whose}Condition{condition:03}.mat",
        Z=z[rows][:, columns],
        names=cells(sources),
        names2=cells(targets),
        xyz=cells([*map(centre, targets)]),
        SE=np.ones((z.shape[2] if z.ndim == 3 else 1, len(targets))),
        DOF=40.0,
    )


def project_file(project, images, repetition_times=(TR,)):
    """`images` has a list of each subject's sessions."""
    functional = cells([cells([cells([path, "info", 0]) for path in paths]) for paths in images])
    setup = {"nsubjects": len(images), "RT": [repetition_times], "functional": functional}
    return save(project.with_name(f"{project.name}.mat"), CONN_x={"Setup": setup, "ver": "22.a"})
