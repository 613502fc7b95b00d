"""Knowing aocore's results by their content, in a folder that has no list of them.

Version 0.1.0 wrote no list, and neither does a page's download.
"""

import json
import re
import zipfile
from collections.abc import Mapping

from aocore.errors import InputError
from aocore.io.sources import Source, open_source

IMAGE_RESULT_FILES = (
    "restored.tif",
    "restored.png",
    "quality.png",
    "windows.csv",
    "cones.csv",
    "frames.csv",
    "regions.csv",
    "metricks-crops.csv",
    "provenance.json",
)
# A folder without one of these holds no results.
TELLTALE_FILES = (
    "provenance.json",
    "summary.csv",
    "scales.csv",
    "tiles.csv",
    "codebook.csv",
    "cohort.xlsx",
)
_SUMMARY_START = "image,status,message,um_per_px,scale_source,usable_share,verdict,"
_TILES_START = "image,x_px,y_px,rotation_deg,matched,status,message"
_CODEBOOK_START = "table,column,unit,meaning,empty_when"
_EXPORT_STARTS = {
    "codebook.csv": _CODEBOOK_START,
    "provenance.csv": "provenance_id,item,value",
    "subjects.csv": "subject,eyes,visits,follow_up_days,",
    "visits.csv": "subject,visit_id,eye,days_since_first_visit,",
    "images.csv": "subject,visit_id,eye,days_since_first_visit,",
    "windows.csv": "subject,visit_id,eye,days_since_first_visit,",
    "grades.csv": "subject,visit_id,image_id,study_id,",
    "cone_metrics.csv": "subject,visit_id,",
}
_LONGEST_TEXT_BYTES = 10_000_000


def recognise_results(folder_name: str, files: Mapping[str, Source]) -> set[str]:
    """Name the results among one folder's files."""

    def starts(name: str, start: str) -> bool:
        return _text(files.get(name), 1000).replace('"', "").startswith(start)

    found: set[str] = set()
    if _is_provenance(files.get("provenance.json")):
        found |= set(IMAGE_RESULT_FILES)
        if not starts("regions.csv", "region,area_mm2,"):  # The user's own table of regions.
            found.remove("regions.csv")
    if starts("summary.csv", _SUMMARY_START):
        found.add("summary.csv")
    if starts("tiles.csv", _TILES_START):
        found |= {"tiles.csv", "montage.tif"}
    if starts("codebook.csv", _CODEBOOK_START):
        found |= {name for name, start in _EXPORT_STARTS.items() if starts(name, start)}
    if _is_cohort_workbook(files.get("cohort.xlsx")):
        found.add("cohort.xlsx")
    if folder_name == "metricks":
        found |= _metricks_results(files)
    return found & files.keys()


def _text(source: Source | None, most_bytes: int = _LONGEST_TEXT_BYTES) -> str:
    if source is None:
        return ""
    try:
        with open_source(source) as stream:
            return stream.read(most_bytes).decode("utf-8-sig", errors="replace")
    except InputError:
        return ""


def _is_provenance(source: Source | None) -> bool:
    try:
        return {"sha256", "scale", "version", "grading_model"} <= set(json.loads(_text(source)))
    except ValueError, TypeError:
        return False


def _is_cohort_workbook(source: Source | None) -> bool:
    if source is None:
        return False
    try:
        with open_source(source) as stream, zipfile.ZipFile(stream) as workbook:
            tabs = workbook.read("xl/workbook.xml")
    except InputError, KeyError, zipfile.BadZipFile:
        return False
    return b'name="codebook"' in tabs and b'name="provenance"' in tabs


def _metricks_results(files: Mapping[str, Source]) -> set[str]:
    """Return the scale table and its images, if it has a row for each that is named as we do."""
    rows = _text(files.get("scales.csv")).splitlines()
    stems = [row.rsplit(",", 2)[0].strip('"') for row in rows]
    names = {stem + ending for stem in stems for ending in (".tif", "_coords.csv")}
    if not names or not names <= files.keys():
        return set()
    further_crops = {name for name in files if re.sub(r"_crop\d+", "", name) in names}
    return {"scales.csv", *names, *further_crops}
