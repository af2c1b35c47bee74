"""Plainer words for what a newcomer meets first. Anything not here is worded as in --help."""

# By option: its title, and its help ("" keeps the parser's).
WORDING = {
    "input_dir": (
        "Folder of scans",
        "The output of fMRIPrep or DPARSF, or a folder with a table of time series for each scan.",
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
        "type the feature-, reg- or desc- in their names. Choose several to compare them.",
    ),
    "labels": (
        "Labels table",
        "Excel, CSV or TSV, with a row for each person; or a bare column of labels in file-name "
        "order, as for BrainNetClass.",
    ),
    "id_column": ("ID column", "Matches each row to its scans."),
    "target": ("What to predict", "The column of diagnoses, groups or scores."),
    "regress": ("Predict a number, not a group", "Such as age, or a symptom score."),
    "classes": ("Groups to compare", ""),
    "positive_class": ("Group to detect", "Usually the patients. Sensitivity refers to them."),
    "site_column": ("Site column", "Where each person was scanned, if at several places."),
    "covariates": ("Covariates", "Their effect is removed before classifying: age or sex, say."),
    "match": (
        "Match on",
        "Scores compare people who are alike in these: site, motion, length, any column, or none. "
        "If empty, the first three and the covariates.",
    ),
    "method": ("Network method", ""),
    "cv": ("Validation", ""),
    "folds": ("Folds", "10 unless a group is too small."),
    "repeats": ("Repeats", "Each draws new folds. More give a steadier score."),
    "permutations": ("Permutations", "Shuffles of the labels, for a p-value: 1000 is usual."),
    "model": ("Saved model", "A model's folder, inside a finished analysis."),
    "include": (
        "Include only",
        "Those who meet every condition, such as age<18, sex=F or site!=NYU.",
    ),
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
    "skip_bids_validator": ("Skip BIDS validator", ""),
    "nprocs": ("Cores", ""),
    "mem_mb": ("Memory", ""),
}

VALIDATIONS = {
    "kfold": ("K-fold", "People are split into folds, and each fold is tested in turn."),
    "loo": ("Leave one person out", "Each person is tested in turn. For small studies."),
    "site": ("Leave one site out", "Each site is tested in turn. Shows if it works elsewhere."),
}

# By the parser's name for a value.
UNITS = {"MM": "mm", "SECONDS": "s", "HZ": "Hz", "MB": "MB", "DB": "dB", "SHARE": "0 to 1"}

LAYOUTS = {
    "fmriprep": "fMRIPrep",
    "dparsf": "DPARSF",
    "timeseries": "Time series",
    "matrices": "Networks",
}

# The command calls these stages otherwise.
STAGES = {"Region series": "Extracting each region's time series"}
