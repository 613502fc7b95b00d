"""The one rule that gives a file its scale, from what was typed and what the file itself holds."""

from dataclasses import dataclass
from math import isclose

from aocore.errors import InputError
from aocore.geometry import RTX1_EXPORT_PX, RTX1_FIELD_DEG, UM_PER_PX_RANGE, Scale, ScaleSource
from aocore.io.cells import typed_number
from aocore.io.names import ShotName
from aocore.optics.magnification import AXIAL_LENGTH_RANGE_MM, resolve_scale, um_per_deg

# A scale that is typed to two decimals differs from the exact one by up to this share.
_SAME_SCALE_SHARE = 0.01


class UnknownScaleError(InputError):
    """A file holds no scale, and none was given."""


@dataclass(frozen=True)
class GivenScale:
    """What someone says about a file's scale. A mistyped value is refused before any file is read.

    With `is_fallback`, `um_per_px` is meant only for files that hold no scale of their own.
    `px_per_deg` and `formula` come from a Metricks scale table, or from the store.
    """

    um_per_px: float | None = None
    axial_length_mm: float | None = None
    px_per_deg: float | None = None
    formula: ScaleSource = ScaleSource.BENNETT
    is_fallback: bool = False

    def __post_init__(self) -> None:
        if self.um_per_px is not None:
            Scale(self.um_per_px)
        if self.axial_length_mm is not None:
            um_per_deg(self.axial_length_mm)


NOTHING_GIVEN = GivenScale()


@dataclass(frozen=True)
class ChosenScale:
    """A file's scale. `um_per_px` and `px_per_deg` are what holds whatever the axial length."""

    scale: Scale
    um_per_px: float | None
    px_per_deg: float | None
    notes: tuple[str, ...]

    @property
    def without_axial_length(self) -> Scale:
        """The scale for decisions about the pixels, which no axial length may change."""
        return resolve_scale(um_per_px=self.um_per_px, px_per_deg=self.px_per_deg)


def camera_px_per_deg(
    shot: ShotName | None, shape: tuple[int, int], is_stack: bool = False
) -> float | None:
    """Return the pixels per degree of the camera's whole export or raw frames, or else None."""
    sides_px = (RTX1_EXPORT_PX, RTX1_EXPORT_PX // 2) if is_stack else (RTX1_EXPORT_PX,)
    is_whole_field = shot is not None and shape[0] == shape[1] and shape[0] in sides_px
    return shape[0] / RTX1_FIELD_DEG if is_whole_field else None


def typed_scale(um_per_px: str | None, axial_length_mm: str | None) -> GivenScale:
    """Read a scale and an axial length that were typed with either decimal mark."""
    return GivenScale(
        typed_number(um_per_px or "", "The scale in µm per pixel", UM_PER_PX_RANGE),
        typed_number(axial_length_mm or "", "The axial length in mm", AXIAL_LENGTH_RANGE_MM),
    )


def choose_scale(
    given: GivenScale,
    own_px_per_deg: float | None = None,
    calibration_um_per_px: tuple[float, float] | None = None,
) -> ChosenScale:
    """Choose a file's scale, with a note for each value that was not used.

    Pixels per degree with an axial length come first, then a typed scale, then the file's ImageJ
    calibration (across, down), and last pixels per degree in an eye of 24 mm.
    """
    px_per_deg = given.px_per_deg or own_px_per_deg
    notes: list[str] = []
    calibrated = _usable_calibration(calibration_um_per_px, notes)
    typed = None if given.is_fallback and px_per_deg else given.um_per_px
    offers = [("The given scale", typed), ("The file's ImageJ calibration", calibrated)]
    usable = []
    for origin, value in reversed(offers) if given.is_fallback else offers:
        if value and px_per_deg and (why := _why_unusable(value, px_per_deg, given)):
            notes.append(f"{origin}, {value:g} µm per pixel, was not used: {why}.")
        elif value:
            usable.append((origin, value))

    origin, um_per_px = usable[0] if usable else ("", None)
    if len(usable) > 1 and not isclose(usable[0][1], usable[1][1], rel_tol=_SAME_SCALE_SHARE):
        notes.append(
            f"The given scale is {typed:g} µm per pixel, but the file's ImageJ calibration is "
            f"{calibrated:g}. {origin} was used."
        )
    elif um_per_px and px_per_deg:
        notes.append(f"{origin}, {um_per_px:g} µm per pixel, stands in for the axial length.")
    elif um_per_px and typed is None:
        notes.append(f"The scale, {um_per_px:g} µm per pixel, is the file's ImageJ calibration.")

    if um_per_px is None and px_per_deg is None:
        unknown = (
            "The scale of this image is not known, since it is neither a 1500 x 1500 export with "
            "an rtx1 name nor calibrated in ImageJ. Give its scale in µm per pixel."
        )
        raise UnknownScaleError(" ".join([unknown, *notes]))
    scale = resolve_scale(
        um_per_px=um_per_px,
        px_per_deg=px_per_deg,
        axial_length_mm=given.axial_length_mm,
        formula=given.formula,
    )
    return ChosenScale(scale, um_per_px, px_per_deg, tuple(notes))


def _usable_calibration(um_per_px: tuple[float, float] | None, notes: list[str]) -> float | None:
    if um_per_px is None:
        return None
    across, down = um_per_px
    finest, coarsest = UM_PER_PX_RANGE
    if not isclose(across, down, rel_tol=_SAME_SCALE_SHARE):
        why = f"its pixels are not square ({across:g} by {down:g} µm)"
    elif not finest <= across <= coarsest:
        why = f"cones cannot be measured at {across:g} µm per pixel"
    else:
        return across
    notes.append(f"The file's ImageJ calibration was not used: {why}.")
    return None


def _why_unusable(um_per_px: float, px_per_deg: float, given: GivenScale) -> str:
    """Say why µm per pixel cannot hold for an image whose size in degrees is known, if so."""
    if given.axial_length_mm is not None:
        return "the axial length gives this image its scale"
    shortest, longest = map(um_per_deg, AXIAL_LENGTH_RANGE_MM)
    if not shortest <= um_per_px * px_per_deg <= longest:
        return "no eye gives the camera's whole field that scale"
    return ""
