"""After extraction: the sidecars that make the saved series' tables of regions valid BIDS."""

from collections.abc import Sequence

from bids_app.outputs.dataset import describe_atlas, source_uri
from bids_app.outputs.region_tables import (
    describe_tables,
    has_bids_name,
    remove_unused_atlas_sidecars,
)
from bids_app.workflows.series import Extracted
from bids_app.workflows.stages.extract import StudySeries


def describe_regions(by_plan: Sequence[StudySeries]) -> None:
    """Only now is it known which atlases have a table: a plan may have saved no series."""
    root = by_plan[0].plan.recipe.names.root
    for series in by_plan:
        recipe = series.plan.recipe
        sources = {
            recipe.names.regions(run.scan): source_uri(run.scan.path, recipe.input_dir)
            for run in series.outcomes
            if isinstance(run, Extracted) and run.path
        }
        describe_tables(root, sources)
        if any(map(has_bids_name, sources)):
            describe_atlas(root, recipe.atlas.name, recipe.atlas.description)
    remove_unused_atlas_sidecars(root)
