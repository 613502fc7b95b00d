"""Two copies of a store differ only in others' grades. A masked grader cannot tell them apart."""

import re
import shutil
from contextlib import closing, suppress
from dataclasses import replace

import pytest

from aocore.cohort.codebook import TABLES
from aocore.errors import AocoreError
from aocore.services.cohort.cohort_tables import HUMAN_REFERENCE
from aocore.services.studies.grade_sheets import import_grades
from aocore.services.studies.grading import Answer, my_deck, save_adjudications, save_grades
from aocore.store.opening import open_store
from aocore.ui.cohort.sections import QUALITY_SECTIONS, SECTIONS
from aocore.ui.common.navigation import PAGES
from aocore.ui.common.text import escape
from tests.fixtures.grading import add_visits, grade_all, start_study
from tests.fixtures.pages import ScriptedPage, unpacked

OF_PEOPLE = {"section": "Image quality", "source": HUMAN_REFERENCE.label}
VIEWS = {
    "cohort": [{"table": name} for name in TABLES if name != "provenance"],
    "statistics": [
        *({"section": name} for name in SECTIONS),
        *({**OF_PEOPLE, "quality section": name} for name in QUALITY_SECTIONS),
    ],
}
TIMES = re.compile(r"\d\d:\d\d(:\d\d(\.\d+)?)?")


@pytest.fixture
def twins(actor, tmp_path):
    """The administrator has one window left. A colleague and a chair agree with them, or not."""
    study_id = start_study(actor, add_visits(actor, 2, 3), [actor.name, "FAKE Bo"])
    cards = my_deck(actor, study_id).cards[:-1]
    save_grades(actor, study_id, [Answer(f"mine {c.token}", c.token, 3) for c in cards])
    actor.store.close()
    folders = [shutil.copytree(actor.store.folder, tmp_path / name) for name in ("one", "other")]
    with closing(open_store(folders[0])) as one, closing(open_store(folders[1])) as other:
        for store, category in ((one, 3), (other, 2)):
            colleague, chair = (replace(actor, store=store, name=n) for n in ("FAKE Bo", "FAKE Cy"))
            grade_all(colleague, study_id, lambda _, given=category: given)
            save_adjudications(chair, study_id, [Answer("chair", 1, category)])
        yield [replace(actor, store=store) for store in (one, other)]


def everything_on(actor, views_by_page):
    seen = {}
    for name, views in views_by_page.items():
        page = ScriptedPage(actor, name)
        for view in views:
            page.run(view)
            text = page.text.replace(escape(actor.store.folder), "")
            assert not page.app.exception, text
            seen[name, *view.values()] = TIMES.sub("", text)
            for label in page.downloads:
                if label == "Download this table" or (name, label) not in seen:
                    with suppress(AocoreError):
                        data = TIMES.sub("", repr(unpacked(page.download(label))))
                        seen[name, label] = seen.get((name, label), "") + data
    return seen


def differences(actors, views_by_page):
    one, other = (everything_on(actor, views_by_page) for actor in actors)
    return one, {key[:2] for key in one.keys() | other.keys() if one.get(key) != other.get(key)}


def test_no_page_or_download_tells_a_masked_grader_of_the_others_grades(twins):
    seen, different = differences(twins, {page.name: [{}] for page in PAGES} | VIEWS)
    assert different == set()
    assert {("cohort", "All tables (CSV)"), ("cohort", "All tables (Excel)")} <= seen.keys()
    with pytest.raises(AocoreError, match="masked grader"):  # Its errors would quote grades.
        import_grades(twins[0], 1, b"window,grader,category\nw,FAKE Bo,1\n")

    # The same walk does find the grades, for someone who may see them.
    chairs = [replace(actor, name="FAKE Cy") for actor in twins]
    _, different = differences(chairs, {"studies": [{}], "cohort": [{"table": "windows"}]})
    assert {("studies",), ("cohort", "windows"), ("cohort", "All tables (CSV)")} <= different
