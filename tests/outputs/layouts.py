"""A small labelled cohort in each input layout. Each function gives the options that read it."""

import json

import nibabel as nib
import numpy as np
import pandas as pd
from scipy.io import savemat
from scipy.spatial.distance import squareform

from tests.inputs import conn_trees
from tests.inputs.trees import save_parcels
from tests.signals.runs import still_table
from tests.signals.test_dense import BRAIN, save_dense, save_labels

PEOPLE = [f"{number:02}" for number in range(1, 13)]
VOLUMES = 200
REGIONS = ["a", "b", "c", "d", "e", "f"]
RUN = "sub-{0}/func/sub-{0}_task-rest"
RANDOM = np.random.default_rng(0)


def new(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def noise(*shape):
    return RANDOM.normal(1000, 50, shape).astype(np.float32)


def label(root, people=PEOPLE):
    groups = np.resize(["control", "patient"], len(people))
    labels = pd.DataFrame({"participant_id": people, "group": groups})
    labels.to_csv(new(root / "participants.tsv"), sep="\t", index=False)


def tables(root, *patterns, people=PEOPLE, network=False, header=True):
    label(root, people)
    for person in people:
        for pattern in patterns:
            series = pd.DataFrame(noise(VOLUMES, len(REGIONS)), columns=REGIONS)
            table = series.corr() if network else series
            table.to_csv(new(root / pattern.format(person)), sep="\t", index=False, header=header)
    return ()


def spheres(root):
    """A custom atlas within the images that `volumes` writes."""
    path = root.parent / "seeds.csv"
    path.write_text("x,y,z\n-12,-12,0\n12,-12,0\n-12,12,0\n12,12,0\n")
    return path


def volumes(path):
    affine = nib.affines.from_matvec(6 * np.eye(3), [-18, -18, -6])
    nib.Nifti1Image(noise(7, 7, 3, VOLUMES), affine).to_filename(new(path))


def fmriprep_runs(root, ending, save):
    label(root)
    for person in PEOPLE:
        run = root / RUN.format(person)
        save(new(root / f"{run}_{ending}"))
        sidecar = root / f"{run}_{ending.partition('.')[0]}.json"
        sidecar.write_text(json.dumps({"RepetitionTime": 2}))
        confounds = f"{run}_desc-confounds_timeseries.tsv"
        still_table().to_csv(confounds, sep="\t", index=False, na_rep="n/a")


def fmriprep_with_two_atlases_and_denoisings(root):
    fmriprep_runs(root, "space-MNI152NLin6Asym_res-2_desc-preproc_bold.nii", volumes)
    other = root.parent / "other.csv"
    other.write_text("x,y,z\n0,-12,0\n0,12,0\n-12,0,0\n12,0,0\n")
    return "--atlas", spheres(root), other, "--denoise", "simple", "none"


def fmriprep_in_a_template_outside_bids(root):
    fmriprep_runs(root, "space-MNIPediatricAsym_cohort-5_res-2_desc-preproc_bold.nii", volumes)
    return "--atlas", spheres(root), "--space", "MNIPediatricAsym:cohort-5"


def fmriprep_cifti(root):
    def save(path):
        save_dense(path, noise(VOLUMES, len(BRAIN)))

    fmriprep_runs(root, "space-fsLR_den-91k_bold.dtseries.nii", save)
    return "--atlas", save_labels(root.parent / "toy.dlabel.nii")


def denoised_images(root):
    label(root)
    for person in PEOPLE:
        volumes(root / f"{RUN.format(person)}_space-MNI152NLin6Asym_res-2_desc-denoised_bold.nii")
    return "--atlas", spheres(root)


def abcd_parcel_series(root):
    label(root)
    mask = {
        "FD_threshold": 0.3,
        "epi_TR": 2,
        "frame_removal": np.zeros((VOLUMES, 1)),
        "remaining_frame_mean_FD": 0.1,
    }
    for person in PEOPLE:
        task = f"sub-{person}/ses-1/func/sub-{person}_ses-1_task-rest"
        series = root / f"{task}_bold_atlas-Gordon_desc-filtered_timeseries.ptseries.nii"
        save_parcels(series, noise(VOLUMES, len(REGIONS)), step=2)
        masks = {"motion_data": np.array([mask, mask | {"FD_threshold": 0.5}], dtype=object)}
        savemat(root / f"{task}_desc-filtered_motion_mask.mat", masks)
    return ()


def networks():
    return np.array([np.corrcoef(noise(len(REGIONS), VOLUMES)) for _ in PEOPLE])


def parcel_networks(root):
    label(root)
    for person, network in zip(PEOPLE, networks(), strict=True):
        save_parcels(root / f"{person}.pconn.nii", network)
    return ()


def stack_of_networks(root):
    label(root)
    savemat(root / "all.mat", {"all_mats": np.moveaxis(networks(), 0, 2)})
    return ()


def table_of_edges(root):
    label(root)
    edges = [squareform(network, checks=False) for network in networks()]
    pd.DataFrame(edges, pd.Index(PEOPLE, name="participant_id")).to_csv(root / "edges.csv")
    return "--input-format", "edges-by-row"


def dparsf_images(root):
    label(root)
    for person in PEOPLE:
        volumes(root / "FunImgARWSDCF" / person / "Filtered_4DVolume.nii")
    return "--atlas", spheres(root)


def dparsf_series_of_two_sessions(root):
    name = "Results/ROISignals_FunImgARWSDCF/ROISignals_{0}.txt"
    return tables(root, name, f"S2_{name}".replace("/", "/S2_", 1), header=False)


def dpabisurf(root):
    name = "Results/ROISignals_SurfLHSurfRHVolu_FunSurfWCF/ROISignals_sub-{0}.txt"
    return tables(root, name, header=False)


def rest_meta_mdd(root):
    people = [f"S1-{1 + number % 2}-00{person}" for number, person in enumerate(PEOPLE)]
    label(root, people)
    for person in people:
        savemat(root / f"ROISignals_{person}.mat", {"ROISignals": noise(40, 1833)})
    return ()


def plain_series(root):
    return tables(root, "{0}.txt")


def matrices(root):
    return tables(root, "{0}.txt", network=True)


def xcp_d_with_two_atlases(root):
    name = RUN + "_space-MNIInfant_cohort-2_seg-{}_stat-mean_timeseries.tsv"
    tables(root, name.replace("{}", "Gordon"), name.replace("{}", "4S156Parcels"))
    return "--atlas", "Gordon", "4S156Parcels"


def giga_connectome(root):
    return tables(
        root, RUN + "_seg-MIST6_meas-PearsonCorrelation_desc-denoiseSimple_timeseries.tsv"
    )


def halfpipe_with_two_denoisings(root):
    name = "sub-{0}/func/task-rest/sub-{0}_task-rest_feature-{}_atlas-A_timeseries.tsv"
    tables(root, name.replace("{}", "gsr"), name.replace("{}", "aroma"), header=False)
    return "--denoise", "gsr", "aroma"


def cpac(root):
    name = "_atlas-A_space-MNI152NLin6ASym_reg-36Parameter_desc-Mean_timeseries.1D"
    return tables(root, RUN + name, header=False)


def conn_series(root):
    label(root, [f"Subject0{person}" for person in PEOPLE])
    for person in PEOPLE:
        conn_trees.series_file(root, int(person), noise(VOLUMES, len(conn_trees.REGIONS)))
    return ()


def conn_networks(root):
    label(root, [f"Subject0{person}" for person in PEOPLE])
    z = [conn_trees.fisher_z(noise(VOLUMES, len(conn_trees.REGIONS))) for _ in PEOPLE]
    conn_trees.networks_file(root, np.dstack(z))
    return ()


def athena(root):
    name = "KKI/{0}/sfnwmrda{0}_session_1_rest_1_aal_TCs.1D"
    return tables(root, name, people=[f"00100{person}" for person in PEOPLE])


def ids_outside_ascii(root):
    return tables(root, "{0}.txt", people=[f"被试{person}" for person in PEOPLE])


def runs_that_are_not_numbers(root):
    return tables(root, "sub-{0}_run-LR_space-T1w.tsv", "sub-{0}_run-2_space-T1w.tsv")


READY_MADE_NETWORKS = (matrices, parcel_networks, stack_of_networks, table_of_edges, conn_networks)
LAYOUTS = (
    fmriprep_with_two_atlases_and_denoisings,
    fmriprep_in_a_template_outside_bids,
    fmriprep_cifti,
    denoised_images,
    abcd_parcel_series,
    dparsf_images,
    dparsf_series_of_two_sessions,
    dpabisurf,
    rest_meta_mdd,
    plain_series,
    *READY_MADE_NETWORKS,
    xcp_d_with_two_atlases,
    giga_connectome,
    halfpipe_with_two_denoisings,
    cpac,
    conn_series,
    athena,
    ids_outside_ascii,
    runs_that_are_not_numbers,
)
