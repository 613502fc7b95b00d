"""From degrees of visual angle to micrometres on the retina."""

from aocore.errors import InputError
from aocore.geometry import Scale, ScaleSource

NOMINAL_AXIAL_LENGTH_MM = 24.0
AXIAL_LENGTH_RANGE_MM = (15.0, 40.0)


def um_per_deg(axial_length_mm: float, formula: ScaleSource = ScaleSource.BENNETT) -> float:
    """Retinal magnification by Bennett (1994), or as the Metricks tool takes it."""
    shortest, longest = AXIAL_LENGTH_RANGE_MM
    if not shortest <= axial_length_mm <= longest:
        raise InputError(
            f"An axial length of {axial_length_mm:g} mm is not possible: "
            f"give it in millimetres, from {shortest:g} to {longest:g}."
        )
    if formula is ScaleSource.METRICKS:
        return 291 * axial_length_mm / NOMINAL_AXIAL_LENGTH_MM
    return 13.063 * (axial_length_mm - 1.82)


def nominal_px_per_deg(scale: Scale) -> float:
    """Pixels per degree, in an eye of 24 mm if nothing says more. For placing, not measuring."""
    return scale.px_per_deg or um_per_deg(NOMINAL_AXIAL_LENGTH_MM) / scale.um_per_px


def resolve_scale(
    *,
    um_per_px: float | None = None,
    px_per_deg: float | None = None,
    axial_length_mm: float | None = None,
    formula: ScaleSource = ScaleSource.BENNETT,
) -> Scale:
    """The scale that follows from what is known. The camera's own geometry comes first."""
    eye_um_per_deg = None if axial_length_mm is None else um_per_deg(axial_length_mm, formula)
    if px_per_deg and eye_um_per_deg:
        return Scale(eye_um_per_deg / px_per_deg, px_per_deg, formula)
    if um_per_px is not None:
        if eye_um_per_deg and um_per_px > 0:
            px_per_deg = eye_um_per_deg / um_per_px
        return Scale(um_per_px, px_per_deg)
    if px_per_deg:
        nominal_um_per_px = um_per_deg(NOMINAL_AXIAL_LENGTH_MM) / px_per_deg
        return Scale(nominal_um_per_px, px_per_deg, ScaleSource.ASSUMED)
    raise InputError(
        "The scale of this image is not known, since it is not a 1500 x 1500 export with an rtx1 "
        "name. Give its scale in µm per pixel."
    )
