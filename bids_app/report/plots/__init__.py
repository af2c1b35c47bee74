"""The report's figures. Each function takes result tables and returns a matplotlib Figure.

A figure is 89 mm wide, a journal's single column; a connectogram with long names takes two.
"""

from bids_app.report.plots.cohort import (
    plot_classes_by_site,
    plot_distribution,
    plot_edge_motion,
    plot_motion_by_target,
)
from bids_app.report.plots.connections import plot_circle, plot_glass_brain
from bids_app.report.plots.differences import plot_edge_tests, plot_network_tests
from bids_app.report.plots.features import plot_regions, plot_stability
from bids_app.report.plots.flow import plot_flow
from bids_app.report.plots.forest import plot_scores, plot_subgroups
from bids_app.report.plots.matrices import plot_matrix
from bids_app.report.plots.predictions import (
    plot_calibration,
    plot_confusion,
    plot_permutations,
    plot_predicted,
    plot_roc,
)
from bids_app.report.plots.specifications import plot_learning_curve, plot_specifications
from bids_app.report.plots.style import save_figure
from bids_app.report.plots.tuning import plot_choices, plot_noise, plot_sensitivity

__all__ = [
    "plot_calibration",
    "plot_choices",
    "plot_circle",
    "plot_classes_by_site",
    "plot_confusion",
    "plot_distribution",
    "plot_edge_motion",
    "plot_edge_tests",
    "plot_flow",
    "plot_glass_brain",
    "plot_learning_curve",
    "plot_matrix",
    "plot_motion_by_target",
    "plot_network_tests",
    "plot_noise",
    "plot_permutations",
    "plot_predicted",
    "plot_regions",
    "plot_roc",
    "plot_scores",
    "plot_sensitivity",
    "plot_specifications",
    "plot_stability",
    "plot_subgroups",
    "save_figure",
]
