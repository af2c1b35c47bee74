import pytest

from bids_app.atlases.load import load_atlas
from bids_app.formats.region_names import disagreement


def names(atlas, column="name"):
    return list(load_atlas(atlas).regions[column])


AAL, SCHAEFER = names("AAL116"), names("Schaefer100")
SAME = {
    "numbers": ([f"Mean_{n}" for n in range(1, 117)], AAL),
    "numbers from 0": ([f"V{n}" for n in range(116)], AAL),
    "codes": (["1001", "1002", "10", "11"], AAL[:4]),
    "side first": ([f"{name[-1]}.{name[:-2]}" for name in AAL[:90]], AAL[:90]),
    "numbered names": ([f"{n} {name}" for n, name in enumerate(AAL, 1)], AAL),
    "long names": (names("AAL116", "title"), AAL),
    "abbreviations": (["PreCG.L", "PreCG.R", "SFGdor.L", "SFGdor.R", "ORBsup.L"], AAL[:5]),
    "a repeated name": ([*AAL[:24], *AAL[8:10], *AAL[26:]], AAL),
    "XCP-D": ([name.removeprefix("7Networks_") for name in SCHAEFER], SCHAEFER),
    "HALFpipe": ([f"Schaefer2018_{name}" for name in SCHAEFER], SCHAEFER),
    "an older spelling": ([name.replace("pCunPCC", "PCC") for name in SCHAEFER], SCHAEFER),
    "a mask for each side": (
        [f"{side}_Schaefer2018_7Networks_{n}" for side in ("lh", "rh") for n in range(1, 51)],
        SCHAEFER,
    ),
}
SHORT = SAME["XCP-D"][0]
OTHER = {
    "17 networks": ([f"17Networks_{name}" for name in SHORT], SCHAEFER, 0),
    "17 networks, unsaid": ([*SHORT[:7], "LH_SomMotA_1", *SHORT[8:]], SCHAEFER, 7),
    "hemispheres swapped": (SHORT[50:] + SHORT[:50], SCHAEFER, 0),
    "two parcels swapped": ([SHORT[0], SHORT[2], SHORT[1], *SHORT[3:]], SCHAEFER, 1),
    "left block first": (["PreCG.L", "SFGdor.L", "PreCG.R", "SFGdor.R"], AAL[:4], 1),
    "subcortex last": (SHORT + names("Schaefer100Tian")[:16], names("Schaefer100Tian"), 0),
    "another atlas": (names("Schaefer100Tian"), AAL, 0),
    "numbers sorted as text": (sorted(SAME["numbers"][0]), AAL, 1),
}


@pytest.mark.parametrize("case", SAME)
def test_another_spelling_is_no_disagreement(case):
    assert disagreement(*SAME[case]) is None


@pytest.mark.parametrize("case", OTHER)
def test_the_first_column_of_another_region_is_found(case):
    header, regions, position = OTHER[case]
    assert disagreement(header, regions) == position
