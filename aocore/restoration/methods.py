"""One entry point for every restoration method."""

from aocore.image import RetinalImage
from aocore.restoration.result import Restoration
from aocore.settings import RestoreMethod


def restore(image: RetinalImage, method: RestoreMethod = RestoreMethod.AUTO) -> Restoration:
    note = "" if method is RestoreMethod.NONE else "Not restored: this method is not built yet."
    return Restoration(method, image.pixels, image.sensor, note=note)
