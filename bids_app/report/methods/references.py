"""The works that the methods text may cite, and their numbering."""

WORKS = {
    "fmriprep": "Esteban O et al. (2019). fMRIPrep: a robust preprocessing pipeline for functional "
    "MRI. Nat Methods 16:111-116.",
    "dparsf": 'Yan C-G, Zang Y-F (2010). DPARSF: a MATLAB toolbox for "pipeline" data analysis of '
    "resting-state fMRI. Front Syst Neurosci 4:13.",
    "fd": "Power JD et al. (2012). Spurious but systematic correlations in functional connectivity "
    "MRI networks arise from subject motion. NeuroImage 59:2142-2154.",
    "clustering": "Onnela J-P et al. (2005). Intensity and coherence of motifs in weighted complex "
    "networks. Phys Rev E 71:065103.",
    "combat": "Johnson WE, Li C, Rabinovic A (2007). Adjusting batch effects in microarray "
    "expression data using empirical Bayes methods. Biostatistics 8:118-127.",
    "lasso": "Tibshirani R (1996). Regression shrinkage and selection via the lasso. J R Stat Soc "
    "B 58:267-288.",
    "centroids": "Tibshirani R, Hastie T, Narasimhan B, Chu G (2002). Diagnosis of multiple cancer "
    "types by shrunken centroids of gene expression. Proc Natl Acad Sci USA 99:6567-6572.",
    "nested": "Varma S, Simon R (2006). Bias in error estimation when using cross-validation for "
    "model selection. BMC Bioinformatics 7:91.",
    "permutations": "Ojala M, Garriga GC (2010). Permutation tests for studying classifier "
    "performance. J Mach Learn Res 11:1833-1863.",
    "overlap": "Li F, Morgan KL, Zaslavsky AM (2018). Balancing covariates via propensity score "
    "weighting. J Am Stat Assoc 113:390-400.",
    "generalised_overlap": "Li F, Li F (2019). Propensity score weighting for causal inference "
    "with multiple treatments. Ann Appl Stat 13:2389-2415.",
    "corrected": "Nadeau C, Bengio Y (2003). Inference for the generalization error. Mach Learn "
    "52:239-281.",
    "holm": "Holm S (1979). A simple sequentially rejective multiple test procedure. Scand J Stat "
    "6:65-70.",
    "cpm": "Shen X et al. (2017). Using connectome-based predictive modeling to predict individual "
    "behavior from brain connectivity. Nat Protoc 12:506-518.",
    "fdr": "Benjamini Y, Hochberg Y (1995). Controlling the false discovery rate: a practical and "
    "powerful approach to multiple testing. J R Stat Soc B 57:289-300.",
    "robust": "Pustejovsky JE, Tipton E (2018). Small-sample methods for cluster-robust variance "
    "estimation and hypothesis testing in fixed effects models. J Bus Econ Stat 36:672-683.",
    "flips": "Hemerik J, Goeman JJ, Finos L (2020). Robust testing in generalized linear models by "
    "sign flipping score contributions. J R Stat Soc B 82:841-864.",
    "freedman": "Freedman D, Lane D (1983). A nonstochastic interpretation of reported "
    "significance levels. J Bus Econ Stat 1:292-298.",
    "nbs": "Zalesky A, Fornito A, Bullmore ET (2010). Network-based statistic: identifying "
    "differences in brain networks. NeuroImage 53:1197-1207.",
    "haufe": "Haufe S et al. (2014). On the interpretation of weight vectors of linear models in "
    "multivariate neuroimaging. NeuroImage 87:96-110.",
    "modularity": "Newman MEJ (2006). Finding community structure in networks using the "
    "eigenvectors of matrices. Phys Rev E 74:036104.",
}


class Bibliography:
    """Numbers references in the order that they are first cited."""

    def __init__(self) -> None:
        self.references: list[str] = []

    def __call__(self, work: str | None) -> str:
        """The mark, after a space, for a key of `WORKS` or a whole reference. None has no mark."""
        if not work:
            return ""
        reference = WORKS.get(work, work)
        if reference not in self.references:
            self.references.append(reference)
        return f" [{self.references.index(reference) + 1}]"
