import zipfile
from io import BytesIO

import numpy as np
import pytest
from roifile import ROI_TYPE, ImagejRoi

from aocore.errors import InputError
from aocore.io.regions import read_regions
from aocore.visit.protocol import LOCI, SAMPSON, PlaceUnit, Protocol, ProtocolRegion
from aocore.visit.shapes import pixel_box, polygon, ring

BOX = {"left": 10, "top": 20, "right": 110, "bottom": 70}
HEADER = "name,x_px,y_px,width_px,height_px\n"


def roi_set(**rois):
    with zipfile.ZipFile(stream := BytesIO(), "w") as archive:
        for name, roi in rois.items():
            archive.writestr(f"{name}.roi", roi.tobytes())
    return stream.getvalue()


def test_a_box_is_the_same_pixels_in_a_table_and_in_imagej():
    [typed] = read_regions(f"{HEADER}007,10,20,100,50\n".encode())
    [drawn] = read_regions(ImagejRoi(roitype=ROI_TYPE.RECT, name="007", **BOX).tobytes())
    assert typed.name == drawn.name == "007"
    assert typed.shape.bounds == drawn.shape.bounds == (9.5, 19.5, 109.5, 69.5)


def test_imagej_ovals_polygons_and_holes_have_their_areas():
    outer, inner = ([0, a, a, 1, b, a, 1, b, b, 1, a, b, 4] for a, b in ((0, 40), (10, 30)))
    holed = ImagejRoi(roitype=ROI_TYPE.RECT, right=40, bottom=40, shape_roi_size=26)
    holed.multi_coordinates = np.array(outer + inner, np.float32)
    regions = read_regions(
        roi_set(
            oval=ImagejRoi(roitype=ROI_TYPE.OVAL, **BOX),
            triangle=ImagejRoi.frompoints([[5, 5], [45, 5], [5, 35]], name="triangle"),
            holed=holed,
        )
    )
    areas = {region.name: region.shape.area for region in regions}
    assert areas == pytest.approx({"oval": np.pi * 50 * 25, "triangle": 600, "holed": 1200}, 1e-3)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (f"{HEADER}a,0,0,9,9\na,5,5,9,9\n".encode(), '2 regions are named "a"'),
        (f"{HEADER}a,0,0,0,9\n".encode(), "Row 2, column width_px"),
        (b"name,x_px,y_px\na,1,2\n", "no column named width_px"),
        (ImagejRoi(roitype=ROI_TYPE.LINE, **BOX).tobytes(), "encloses no area"),
        (b"Iout" + bytes(9), "damaged"),
        (roi_set(a=ImagejRoi(roitype=ROI_TYPE.RECT, **BOX))[:-30], "damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_its_cause(data, cause):
    with pytest.raises(InputError, match=cause):
        read_regions(data)


def test_shapes_have_their_areas():
    assert pixel_box(0, 0, 3, 2).area == 6
    assert ring((5, 5), 10, 20).area == pytest.approx(np.pi * 300, 1e-3)
    assert polygon([(0, 0), (2, 2), (2, 0), (0, 2)]).area == 2  # A bow tie.


def test_a_protocols_targets_lie_in_its_regions():
    expected = [(locus.name, locus.label, locus.eccentricity_deg) for locus in LOCI]
    assert [(t.name, t.label, t.eccentricity_deg) for t in SAMPSON.targets()] == expected
    wide = Protocol("FAKE", (ProtocolRegion("ring", ring((0, 0), 3, 4), PlaceUnit.DEGREES),))
    assert len(wide.targets()) >= 12
    assert all(3 <= target.eccentricity_deg <= 4 for target in wide.targets())
