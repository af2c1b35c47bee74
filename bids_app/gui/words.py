"""Plainer words for what a newcomer meets first. Anything not here is worded as in --help."""

from bids_app.evaluation.matching import IN_WORDS

# By option: its title, and its help ("" keeps the parser's).
WORDING = {
    "input_dir": (
        "Folder of scans",
        "The output of fMRIPrep or DPARSF, a folder with a table for each scan, or one file "
        "with everyone's networks.",
    ),
    "output_dir": ("Results folder", "Each analysis gets a folder of its own inside it."),
    "atlas": (
        "Atlas",
        "If unsure, tick none. Images are divided into its regions. For time series, tick the one "
        "that they were made with, so that the report can name the regions.",
    ),
    "denoise": (
        "Denoising",
        "The confounds to regress out: simple, if none is ticked. For series that came denoised, "
        "the versions that their names show. Tick several to compare them.",
    ),
    "labels": (
        "Labels table",
        "Excel, SPSS, CSV or TSV, with a row for each person; or a bare column of labels in "
        "file-name order, as for BrainNetClass.",
    ),
    "sheet": ("Sheets", "Those of the workbook to read, one to a line."),
    "id_column": ("ID column", "Matches each row to its scans."),
    "target": ("What to predict", "The column of diagnoses, groups or scores."),
    "regress": ("Predict a number, not a group", "Such as age, or a symptom score."),
    "classes": ("Groups to compare", ""),
    "positive_class": ("Group to detect", "Usually the patients. Sensitivity refers to them."),
    "site_column": ("Site column", "Where each person was scanned, if at several places."),
    "covariates": ("Covariates", "Their effect is removed before classifying: age or sex, say."),
    "match": (
        "Match on",
        "The score compares people who are alike in these, wherever they are known. Untick them "
        "all for the pooled score that most papers report.",
    ),
    "method": ("Network method", ""),
    "cv": ("Validation", ""),
    "folds": ("Folds", "10 unless a group is too small."),
    "repeats": ("Repeats", "Each draws new folds. More give a steadier score."),
    "permutations": ("Permutations", "Shuffles of the labels, for a p-value: 1000 is usual."),
    "model": ("Saved model", "The model's folder, from an analysis of yours or from elsewhere."),
    "include": (
        "Include only",
        "People must meet every condition. With none, everyone is included.",
    ),
    "reference": (
        "Reference people",
        "On another scanner, the model's threshold seldom holds. Five or more local people whose "
        "group is known set it again; 20 is better, and they may all be controls.",
    ),
    "test_set": ("Test set", "These people are tested once, by a model trained on the others."),
    "subgroups": ("Subgroups", "The score is also given within each level of these columns."),
    "clinical_predictors": (
        "Clinical predictors",
        "What is known without a scan. The report says whether connectivity adds to it.",
    ),
    "learning_curve": (
        "Learning curve",
        "Also train on fewer people, to see whether more would help.",
    ),
    "person_pages": ("A page for everyone", "Otherwise pages are drawn only for up to 20 people."),
    "analysis_name": ("Folder name", "Of this analysis, inside the results folder."),
    "param": ("Other parameters", ""),
    "select": ("Feature selection", ""),
    "group_column": ("Family column", ""),
    "participant_label": ("Participants", ""),
    "session_id": ("Sessions", "Only these sessions."),
    "task_id": ("Tasks", ""),
    "bids_filter_file": ("BIDS filter file", ""),
    "roi_columns": ("ROI columns", ""),
    "fd_thresh": ("Censoring threshold", ""),
    "smoothing_fwhm": ("Smoothing FWHM", ""),
    "tr": ("Repetition time", ""),
    "min_dof": ("Min degrees of freedom", ""),
    "max_mean_fd": ("Max mean FD", ""),
    "na_values": ("Missing values", ""),
    "inner_cv": ("Inner validation", ""),
    "noise_snr": ("Noise levels", ""),
    "nprocs": ("Cores", ""),
    "mem_mb": ("Memory", ""),
}

VALIDATIONS = {
    "kfold": ("K-fold", "People are split into folds, and each fold is tested in turn."),
    "loo": ("Leave one person out", "Each person is tested in turn. For small studies."),
    "site": ("Leave one site out", "Each site is tested in turn. Shows if it works elsewhere."),
    "test_set": ("Separate test set", "People whom you set aside are tested once."),
}

CONFOUNDS = {"site": "site", **IN_WORDS}

# By the parser's name for a value.
UNITS = {"MM": "mm", "SECONDS": "s", "HZ": "Hz", "MB": "MB", "DB": "dB", "SHARE": "0 to 1"}

LAYOUTS = {
    "fmriprep": "fMRIPrep",
    "dparsf": "DPARSF",
    "timeseries": "Time series",
    "matrices": "Networks",
}

# In place of a folder of scans, a file of these kinds may be chosen.
COHORT_SUFFIXES = (".mat", ".npy", ".csv", ".tsv", ".txt")

# The command calls these stages otherwise.
STAGES = {"Region series": "Extracting each region's time series"}
