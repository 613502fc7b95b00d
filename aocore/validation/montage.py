"""Stitching on real tiles; placement, the fovea and follow-up on whole simulated visits."""

import datetime as dt
import tempfile
from contextlib import closing
from itertools import permutations
from pathlib import Path, PurePath

import numpy as np
import pandas as pd

from aocore.geometry import EXPORT_UM_PER_PX, Scale
from aocore.image import RetinalImage
from aocore.io.images import read_picture
from aocore.montage.layout import Layout, PositionSource
from aocore.montage.stitching import stitch
from aocore.optics.magnification import NOMINAL_AXIAL_LENGTH_MM
from aocore.registration import Pose, Texture, image_texture
from aocore.services.auth.access import Actor, local_actor
from aocore.services.demo import exported_files, fake_patient
from aocore.services.intake.importing import import_file
from aocore.services.jobs.workers import drain
from aocore.services.patients.subjects import set_factors
from aocore.services.visits.follow_up import compare_visits
from aocore.services.visits.visit_state import VisitState, visit_state
from aocore.simulation.retina import Retina, grow_eye
from aocore.simulation.scene import View
from aocore.simulation.sitting import UM_PER_DEG, Sitting, lose_cones, shoot
from aocore.validation.datasets import flood_field
from aocore.validation.table import ResultTable
from aocore.visit.alignment import FRAME
from aocore.visit.change import Outcome
from aocore.visit.protocol import LOCUS_BY_NAME, fundus_axes

# Each real tile's corner in the one before, by translation alone, as (x, y).
REAL_OFFSETS_PX = np.array([(278, -22), (427, -100), (437, 57), (414, 118)])
_EYES = ("OD", "OS", "OD")
_FIXATION_OFFSET_DEG = 1.5
_THINNED_AT_DEG, _THINNED_RADIUS_DEG, _THINNED_SHARE = (5.0, 0.0), 2.4, 0.2
_CHANGED = (Outcome.LOWER, Outcome.HIGHER)


def validate(data_dir: Path) -> list[ResultTable]:
    with tempfile.TemporaryDirectory() as folder:
        actor = local_actor(Path(folder))
        with closing(actor.store):
            eyes = [_follow_eye(actor, number, eye) for number, eye in enumerate(_EYES, 1)]
    placements, changes = (
        pd.DataFrame([r for rows in part for r in rows]) for part in zip(*eyes, strict=True)
    )
    return [
        _real_tiles(data_dir),
        ResultTable(
            "Placement and the fovea",
            "Simulated visits of 20 tiles, imported and analysed as a user's would be. The patient "
            f"fixates {_FIXATION_OFFSET_DEG}° off the fovea, with a gaze error of 0.2° and a roll "
            "of 0.7° (SD) at each shot. Placement is the RMS error of the tiles' corners, after "
            "the one shift and turn that no montage can know.",
            placements,
        ),
        ResultTable(
            "Follow-up",
            "The same simulated eyes at two visits, each with its own blur, noise, gaze and cone "
            "brightness. The first eye is seen a third time, having lost a fifth of its cones at "
            "five loci.",
            changes,
        ),
    ]


def real_textures(data_dir: Path) -> list[Texture]:
    """The five real tiles in order, then an unrelated real image."""
    tiles = [read_picture(path).grey() for path in sorted(data_dir.glob("tiles/*.tif"))]
    return [
        image_texture(RetinalImage.from_array(pixels, Scale(EXPORT_UM_PER_PX)))
        for pixels in (*tiles, flood_field(data_dir))
    ]


def offset_errors_px(layout: Layout, order: tuple[int, ...]) -> np.ndarray:
    """How far each real tile's corner lies from its listed place in the one before."""
    poses = [layout.tiles[order.index(n)].pose for n in range(len(REAL_OFFSETS_PX) + 1)]
    steps = np.diff([(pose.x_px, pose.y_px) for pose in poses], axis=0)
    return np.hypot(*(steps - REAL_OFFSETS_PX).T)


def placement_error_px(layout: Layout, views: list[View]) -> tuple[float, Pose]:
    """The RMS error of the corners, and the montage's pose on the true retina, in pixels."""
    found = np.concatenate([tile.outline for tile in layout.tiles])
    true = np.concatenate([v.to_retina(Pose().outline(v.shape)) / v.um_per_px for v in views])
    pose = Pose.fit(found, true, FRAME)
    return float(np.sqrt(np.mean(np.sum((pose.to_frame(found, FRAME) - true) ** 2, axis=1)))), pose


def _real_tiles(data_dir: Path) -> ResultTable:
    textures = real_textures(data_dir)
    unrelated = len(textures) - 1
    worst_px, right = [], []
    for number, tiles in enumerate(permutations(range(unrelated))):
        place = number % len(textures)
        order = (*tiles[:place], unrelated, *tiles[place:])
        layout = stitch([textures[n] for n in order], [None] * len(order)).layout
        matched = [tile.placement is PositionSource.MATCHED for tile in layout.tiles]
        right.append(matched == [n != unrelated for n in order])
        worst_px.append(offset_errors_px(layout, order).max())
    figures = {
        "File orders": len(right),
        "With only the unrelated image flagged": sum(right),
        "Worst error of a tile's corner (px)": max(worst_px),
    }
    return ResultTable(
        "Real tiles",
        "Five real AOSLO tiles (Chen 2016) and an unrelated real image, with no positions, in "
        "every order of the five. The reference is each tile's offset from the one before by "
        "translation alone, so the rotation that we also fit counts as error.",
        pd.DataFrame([figures]),
    )


def _follow_eye(actor: Actor, number: int, eye: str) -> tuple[list[dict], list[dict]]:
    rng = np.random.default_rng([5, number])
    direction = rng.uniform(0, 2 * np.pi)
    x_deg, y_deg = _FIXATION_OFFSET_DEG * np.array([np.cos(direction), np.sin(direction)])
    sitting = Sitting(offset_deg=(x_deg, y_deg))
    retina = grow_eye(rng, sitting.bounds_um)
    retinas = [retina, retina]
    if number == 1:
        retinas.append(
            lose_cones(retina, _THINNED_AT_DEG, _THINNED_RADIUS_DEG, _THINNED_SHARE, rng)
        )
    states, placements = zip(
        *(_visit(actor, number, eye, year, r, sitting, rng) for year, r in enumerate(retinas)),
        strict=True,
    )
    changes = []
    for later, seen in zip(states[1:], retinas[1:], strict=True):
        every = compare_visits(actor, states[0], later).loci
        loci = every.dropna(subset="change")
        places = np.array([LOCUS_BY_NAME[n].retinal_deg * fundus_axes(eye) for n in loci.index])
        near = np.hypot(*(places - _THINNED_AT_DEG).T) < _THINNED_RADIUS_DEG
        thinned = near & (seen is not retina)
        changes.append(
            {
                "Eye": number,
                "Unchanged loci compared": (~thinned).sum(),
                "Of those, reported changed": loci["outcome"][~thinned].isin(_CHANGED).sum(),
                "Thinned loci compared": thinned.sum(),
                "Of those, reported lower": (loci["outcome"][thinned] == Outcome.LOWER).sum(),
                "No longer measurable": (every["outcome"] == Outcome.LOST).sum(),
                "Median noise limit (%)": round(100 * loci["noise_high"].median(), 1),
            }
        )
    return list(placements), changes


def _visit(
    actor: Actor,
    number: int,
    eye: str,
    year: int,
    retina: Retina,
    sitting: Sitting,
    rng: np.random.Generator,
) -> tuple[VisitState, dict]:
    shots = list(shoot(retina, sitting, rng))
    for name, data in exported_files(
        shots, fake_patient(number), eye, dt.datetime(2020 + year, 1, 1)
    ):
        visit_id = import_file(actor, data, PurePath(name)).visit_id or 0
    set_factors(actor, visit_id, {"axial_length_mm": NOMINAL_AXIAL_LENGTH_MM})
    drain(actor.store, workers=0)
    state = visit_state(actor, visit_id)
    error_px, pose = placement_error_px(state.layout, [shot.view for shot in shots])
    fovea_xy = state.anatomy.fovea_xy if state.anatomy else np.full(2, np.nan)
    fovea_deg = np.hypot(*pose.to_frame(fovea_xy, FRAME)) * EXPORT_UM_PER_PX / UM_PER_DEG
    return state, {
        "Eye": number,
        "Visit": year + 1,
        "Tiles matched": sum(
            tile.placement is PositionSource.MATCHED for tile in state.layout.tiles
        ),
        "Placement (px RMS)": round(error_px, 2),
        "Fovea": state.fovea and state.fovea.source.value,
        "Its error (degrees)": round(fovea_deg, 3),
    }
