"""Small made-up files and requests, for the tests of importing."""

from datetime import date
from pathlib import Path, PurePath

import numpy as np

from aocore.io.images import png_bytes
from aocore.io.placements import Details
from aocore.services.intake.import_plan import plan_import
from aocore.services.intake.import_request import ImportRequest
from aocore.services.intake.importing import run_import

DAY = date(2024, 1, 31)
SCALE = Details(um_per_px=0.7726)
SHEETS = Path(__file__).parents[1] / "io" / "sheets"


def pixels(seed, shape=(100, 100)):
    return np.random.default_rng(seed).integers(1, 255, shape, np.uint8)


def noise(seed, shape=(100, 100)):
    return png_bytes(pixels(seed, shape))


def shot(patient="", eye="OD", time="20240131093000", place="X4.0T_Y0.0_Z30.0"):
    return f"{eye}_{time}_{place}{patient and '_'}{patient}.png"


def request(*names, form=SCALE, first_seed=0, **options):
    """A file of other pixels for each name, or with the content given as (name, bytes)."""
    files = {}
    for seed, name in enumerate(names, first_seed):
        name, data = (name, noise(seed)) if isinstance(name, str) else name
        files[PurePath(name)] = data
    return ImportRequest(files, form, **options)


def imported(actor, wanted):
    """Import, and check that what happened is what the preview promised."""
    promised = plan_import(actor, wanted).account()
    account = run_import(actor, wanted)
    assert outcomes(account) == outcomes(promised)
    assert sum(account.counts.values()) == len(wanted.files)
    assert _visit_groups(account) == _visit_groups(promised)
    assert account.sheets == promised.sheets
    return account


def outcomes(account):
    return [line.outcome for line in account.files]


def _visit_groups(account):
    """Which files share a visit, whatever a new subject is called."""
    visits = [line.visit for line in account.files]
    lines = sorted(
        (v.first_file, v.eye, v.date, v.new_images, v.axial_length_mm) for v in account.visits
    )
    return [visits.index(visit) for visit in visits], lines
