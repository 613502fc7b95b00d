"""Stitching and even light on real images; placement and the fovea on simulated visits."""

import datetime as dt
import tempfile
from contextlib import closing
from itertools import permutations, product
from pathlib import Path, PurePath

import numpy as np
import pandas as pd

from aocore.geometry import EXPORT_UM_PER_PX, Scale
from aocore.image import RetinalImage
from aocore.io.images import read_picture
from aocore.montage.layout import Layout, PositionSource, Tile
from aocore.montage.lighting import evenly_lit_montage
from aocore.montage.stitching import stitch
from aocore.optics.magnification import NOMINAL_AXIAL_LENGTH_MM
from aocore.registration import Pose, Texture, image_texture
from aocore.services.auth.access import Actor, local_actor
from aocore.services.demo import exported_files, fake_patient
from aocore.services.intake.importing import import_file
from aocore.services.jobs.workers import drain
from aocore.services.patients.subjects import set_factors
from aocore.services.visits.visit_state import visit_state
from aocore.simulation.retina import grow_eye
from aocore.simulation.scene import View
from aocore.simulation.sitting import UM_PER_DEG, ShotPlan, shoot
from aocore.validation.datasets import flood_field
from aocore.validation.table import ResultTable

# Each real tile's corner in the one before, by translation alone, as (x, y).
REAL_OFFSETS_PX = np.array([(278, -22), (427, -100), (437, 57), (414, 118)])
_EYES = ("OD", "OS", "OD")
_FIXATION_OFFSET_DEG = 1.5
_ANY_SHAPE = (1, 1)
_SEAM_REACH_PX, _SEAM_STRETCH_PX = 4, 64


def validate(data_dir: Path) -> list[ResultTable]:
    with tempfile.TemporaryDirectory() as folder:
        actor = local_actor(Path(folder))
        with closing(actor.store):
            placements = pd.DataFrame(_visit(actor, n, eye) for n, eye in enumerate(_EYES, 1))
    return [
        _real_tiles(data_dir),
        _seams(data_dir),
        ResultTable(
            "Placement and the fovea",
            "Simulated visits of 20 tiles, imported and analysed as a user's would be. The patient "
            f"fixates {_FIXATION_OFFSET_DEG}° off the fovea, with a gaze error of 0.2° and a roll "
            "of 0.7° (SD) at each shot. Placement is the RMS error of the tiles' corners, after "
            "the one shift and turn that no montage can know.",
            placements,
        ),
    ]


def real_textures(data_dir: Path) -> list[Texture]:
    """Load the five real tiles in order, then an unrelated real image."""
    tiles = [read_picture(path).grey() for path in sorted(data_dir.glob("tiles/*.tif"))]
    return [
        image_texture(RetinalImage.from_array(pixels, Scale(EXPORT_UM_PER_PX)))
        for pixels in (*tiles, flood_field(data_dir))
    ]


def offset_errors_px(layout: Layout, order: tuple[int, ...]) -> np.ndarray:
    """Measure how far each real tile's corner lies from its listed place in the one before."""
    poses = [layout.tiles[order.index(n)].pose for n in range(len(REAL_OFFSETS_PX) + 1)]
    steps = np.diff([(pose.x_px, pose.y_px) for pose in poses], axis=0)
    return np.hypot(*(steps - REAL_OFFSETS_PX).T)


def placement_error_px(layout: Layout, views: list[View]) -> tuple[float, Pose]:
    """Return the RMS error of the corners, and the montage's pose on the true retina, in pixels."""
    found = np.concatenate([tile.outline for tile in layout.tiles])
    true = np.concatenate([v.to_retina(Pose().outline(v.shape)) / v.um_per_px for v in views])
    pose = Pose.fit(found, true, _ANY_SHAPE)
    return float(
        np.sqrt(np.mean(np.sum((pose.to_frame(found, _ANY_SHAPE) - true) ** 2, axis=1)))
    ), pose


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


def unevenly_lit_tiles(
    field: np.ndarray, rng: np.random.Generator, side_px: int, step_px: int
) -> tuple[Layout, list[np.ndarray]]:
    """Cut a field into tiles whose gains differ twofold and whose corners are half as bright."""
    starts = range(0, min(field.shape) - side_px + 1, step_px)
    across = np.linspace(-1, 1, side_px)
    tiles, rasters = [], []
    for (row, top), (column, left) in product(enumerate(starts), repeat=2):
        x, y = across - rng.uniform(-0.2, 0.2), across[:, None] - rng.uniform(-0.2, 0.2)
        light = (1 + (row + column) % 2) * np.maximum(1 - (x**2 + y**2) / 4, 0.1)
        rasters.append(light * field[top : top + side_px, left : left + side_px])
        tiles.append(Tile(Pose(left, top), (side_px, side_px), quality=rng.random()))
    return Layout(tuple(tiles)), rasters


def seam_steps(layout: Layout, picture: np.ndarray, field: np.ndarray) -> np.ndarray:
    """Measure the change in brightness within 8 px across each 64 px stretch of every seam.

    Each change is a share, taken after dividing out the field's own change at that place.
    """
    owners = layout.compose(lambda n: np.full((1, 1), n + 1), dtype=int)
    field = field[: picture.shape[0], : picture.shape[1]]
    steps = []
    for owner, shown, true in ((owners, picture, field), (owners.T, picture.T, field.T)):
        for top in range(0, len(owner) - _SEAM_STRETCH_PX + 1, _SEAM_STRETCH_PX):
            rows = np.s_[top : top + _SEAM_STRETCH_PX]
            for seam in np.flatnonzero(np.diff(owner[rows], axis=1).any(axis=0)):
                columns = [seam - _SEAM_REACH_PX + 1, seam + _SEAM_REACH_PX + 1]
                sides = shown[rows, columns].mean(axis=0) / true[rows, columns].mean(axis=0)
                steps.append(sides.max() / sides.min() - 1)
    return np.array(steps)


def _seams(data_dir: Path) -> ResultTable:
    field = flood_field(data_dir).astype(np.float32)
    rows = []
    for step_px in (200, 280):
        layout, rasters = unevenly_lit_tiles(field, np.random.default_rng(0), 320, step_px)
        before = layout.compose(rasters.__getitem__, dtype=np.float32)
        after = evenly_lit_montage(layout, rasters)
        rows.append(
            {
                "Overlap (px)": 320 - step_px,
                "Worst step, true pixels (%)": 100 * seam_steps(layout, before, field).max(),
                "Worst step, even light (%)": 100 * seam_steps(layout, after, field).max(),
            }
        )
    return ResultTable(
        "Seams",
        "A real flood-illuminated field, cut into nine tiles of 320 px at known places. Their "
        "gains differ twofold, and their corners are about half as bright as their centres. A step "
        "is the change in brightness within 8 px across a 64 px stretch of seam, beyond the "
        "field's own change there.",
        pd.DataFrame(rows).round(1),
    )


def _visit(actor: Actor, number: int, eye: str) -> dict:
    rng = np.random.default_rng([5, number])
    direction = rng.uniform(0, 2 * np.pi)
    x_deg, y_deg = _FIXATION_OFFSET_DEG * np.array([np.cos(direction), np.sin(direction)])
    plan = ShotPlan(offset_deg=(x_deg, y_deg))
    retina = grow_eye(rng, plan.bounds_um)
    shots = list(shoot(retina, plan, rng))
    for name, data in exported_files(shots, fake_patient(number), eye, dt.datetime(2020, 1, 1)):
        visit_id = import_file(actor, data, PurePath(name)).visit_id or 0
    set_factors(actor, visit_id, {"axial_length_mm": NOMINAL_AXIAL_LENGTH_MM})
    drain(actor.store, workers=0)
    state = visit_state(actor, visit_id)
    error_px, pose = placement_error_px(state.layout, [shot.view for shot in shots])
    fovea_xy = state.anatomy.fovea_xy if state.anatomy else np.full(2, np.nan)
    fovea_deg = np.hypot(*pose.to_frame(fovea_xy, _ANY_SHAPE)) * EXPORT_UM_PER_PX / UM_PER_DEG
    return {
        "Eye": number,
        "Tiles matched": sum(
            tile.placement is PositionSource.MATCHED for tile in state.layout.tiles
        ),
        "Placement (px RMS)": round(error_px, 2),
        "Fovea": state.fovea and state.fovea.source.value,
        "Its error (degrees)": round(fovea_deg, 3),
    }
