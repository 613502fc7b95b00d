"""A visit's images as they are measured: the network's output, after a clinician's edits."""

from dataclasses import dataclass, field

from sqlalchemy import select

from aocore.quality.survey import NetworkOutput
from aocore.services.analyse.analyses import load_survey, stored_analysis
from aocore.services.auth.access import Actor, Call, Permission, reads, runs
from aocore.services.caches import erasable_cache
from aocore.services.visits.visit_state import VisitState, as_edit, not_undone
from aocore.store.visit_tables import WindowEdit
from aocore.visit.edits import Edit, EditedImage

# Enough for a whole visit of the usual size, so that an edit loads nothing again.
_IMAGES_KEPT = 24


@dataclass(frozen=True)
class _StoredOutput:
    """Equal for equal content, whoever asks, so that pages and jobs share one cache."""

    results_file: str
    actor: Actor = field(compare=False)
    image_id: int = field(compare=False)

    def load(self) -> NetworkOutput:
        return load_survey(self.actor, self.image_id)


@runs(Permission.VIEW_RESULTS)
def edited_image(actor: Actor, state: VisitState, image_id: int) -> EditedImage:
    stored = _StoredOutput(state.images[image_id].analysis.results_file, actor, image_id)
    return _edited(stored, state.edits_of(image_id))


@reads(Permission.VIEW_RESULTS)
def image_with_edits(call: Call, image_id: int) -> EditedImage:
    """Return one image as it is measured, whether or not it is in a visit."""
    log = call.db.scalars(select(WindowEdit).filter_by(image_id=image_id).order_by(WindowEdit.id))
    stored = _StoredOutput(stored_analysis(call, image_id).results_file, call, image_id)
    return _edited(stored, tuple(map(as_edit, not_undone(log.all()))))


@erasable_cache(maxsize=_IMAGES_KEPT)
def _edited(stored: _StoredOutput, edits: tuple[Edit, ...]) -> EditedImage:
    return EditedImage(stored.load(), edits)
