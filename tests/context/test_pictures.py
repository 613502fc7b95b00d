import hashlib
import inspect

import numpy as np
import pytest
from starlette.requests import Request

from aocore.errors import InputError, NotAllowedError
from aocore.io.images import png_bytes
from aocore.io.point_table import read_point_table
from aocore.services.auth.access import SERVICES, Permission
from aocore.services.context import picture_fits, pictures
from aocore.services.context.picture_fits import picture_fit, regions_of_points, sides_shown
from aocore.services.context.pictures import PictureKind
from aocore.services.jobs.workers import drain
from aocore.services.patients.records import erase
from aocore.services.patients.subjects import set_factors
from aocore.services.visits.visit_state import visit_state
from aocore.store.tables import Image, Subject
from aocore.ui.common.viewer.tiles import ROUTES, SOURCES
from aocore.ui.context.picture_images import unfitted_picture, warped_picture
from aocore.visit.shapes import centre_of_area
from tests.fixtures.fundus import LANDMARKS_DEG, in_montage, in_picture, infrared_png

SLIPS_PX = np.array([(50, 0), (0, -50), (-35, 35)])


def add_paired(actor, visit_id, mirrored=False):
    picture_id = pictures.add_picture(actor, visit_id, infrared_png(mirrored), PictureKind.INFRARED)
    for degrees, slip_px in zip(LANDMARKS_DEG, SLIPS_PX, strict=True):
        x, y = in_picture(degrees)
        picture_xy = (255 - x if mirrored else x, y)
        pictures.add_landmark(actor, picture_id, tuple(in_montage(degrees) + slip_px), picture_xy)
    return picture_id


def test_a_fit_places_the_fovea_and_test_points_and_confirms_the_sides(actor, visit_id):
    state = visit_state(actor, visit_id)
    fit = picture_fit(actor, state, add_paired(actor, visit_id))
    assert fit.vessel_residual_um < 10
    fovea_xy = fit.warp.to_montage(in_picture((0, 0)))
    assert fovea_xy == pytest.approx(in_montage((0, 0)), abs=13)

    sides = sides_shown(state, fit)
    assert (sides.x_names_retina, sides.plus_y_is_superior) == (True, True)
    assert sides.swapped == (False, False)

    x_px, y_px = in_picture((4, 1))
    for table in ("ID,x_deg,y_deg,dB\n7,4,-1,24\n", f"name;x_px;y_px\n7;{x_px:.2f};{y_px:.2f}\n"):
        [region] = regions_of_points(state, fit, read_point_table(table.encode()), 0.4, fovea_xy)
        assert region.name == "Point 7"
        assert centre_of_area(region.shape) == pytest.approx(in_montage((4, 1)), abs=13)
        assert region.shape.area == pytest.approx(np.pi * 75**2, rel=0.01)


def test_a_picture_that_runs_the_other_way_shows_that_the_sides_are_swapped(actor, visit_id):
    state = visit_state(actor, visit_id)
    sides = sides_shown(state, picture_fit(actor, state, add_paired(actor, visit_id, True)))
    assert (sides.x_names_retina, sides.plus_y_is_superior) == (False, True)
    assert sides.swapped == (True, False)


def test_landmarks_keep_their_retina_through_a_new_scale_and_a_new_stitching(actor, visit_id):
    picture_id = add_paired(actor, visit_id)
    before = visit_state(actor, visit_id)
    landmarks = pictures.list_landmarks(actor, before, picture_id)
    set_factors(actor, visit_id, {"axial_length_mm": 26})
    erase(actor, Image, before.tile_ids[0])
    drain(actor.store, workers=0)
    after = visit_state(actor, visit_id)
    shift_xy = after.layout.tiles[-1].centre - before.layout.tiles[-1].centre
    kept = [landmark.montage_xy for landmark in pictures.list_landmarks(actor, after, picture_id)]
    assert kept - shift_xy == pytest.approx(np.array([m.montage_xy for m in landmarks[1:]]), abs=1)


def test_every_picture_service_needs_the_right_to_see_identity(actor, actor_as, visit_id):
    public = [
        service
        for module in (pictures, picture_fits)
        for name, service in inspect.getmembers(module, inspect.isfunction)
        if service in SERVICES and service.__module__ == module.__name__ and name[0] != "_"
    ]
    assert len(public) >= 8
    assert {SERVICES[service] for service in public} == {Permission.VIEW_IDENTITY}
    picture_id = add_paired(actor, visit_id)
    for role in ("researcher", "grader"):
        with pytest.raises(NotAllowedError):
            pictures.picture_pixels(actor_as(role), picture_id)


def test_the_tile_route_refuses_a_picture_to_others_and_to_all_once_erased(
    actor, actor_as, visit_id
):
    state, picture_id = visit_state(actor, visit_id), add_paired(actor, visit_id)
    fit = picture_fit(actor, state, picture_id)
    shown = [unfitted_picture(actor, picture_id), warped_picture(actor, state, picture_id, fit)]
    [route] = [route for route in ROUTES if "tiles" in route.path]

    def statuses(who):
        place = {"token": "picture", "level": "0", "column": 0, "row": 0}
        request = Request({"type": "http", "path_params": place, "state": {"actor": who}})
        found = set()
        for picture in shown:
            SOURCES["picture"] = picture
            found.add(route.endpoint(request).status_code)
        return found

    assert statuses(actor_as("clinician")) == {200}
    assert statuses(actor_as("researcher")) == statuses(actor_as("grader")) == {403}
    erase(actor, Subject, 1)
    assert statuses(actor) == {403}


@pytest.mark.parametrize("whole_subject", [False, True])
def test_removing_or_erasing_leaves_no_file_and_no_pixels(actor, visit_id, whole_subject):
    picture_id = add_paired(actor, visit_id)
    path = actor.store.files.path(hashlib.sha256(infrared_png()).hexdigest())
    assert path.exists()
    if whole_subject:
        erase(actor, Subject, 1)
    else:
        pictures.remove_picture(actor, picture_id)
    assert not path.exists()
    with pytest.raises(InputError, match="no longer here"):
        pictures.picture_pixels(actor, picture_id)


def test_bad_pictures_and_landmarks_are_refused_with_their_cause(actor, visit_id):
    picture_id = add_paired(actor, visit_id)
    for data, cause in [
        (b"not a picture", "not an image"),
        (png_bytes(np.zeros((99, 99), np.uint8)), "blank"),
        (png_bytes(np.eye(20, dtype=np.uint8)), "pixels a side"),
        (infrared_png(), "already has"),
    ]:
        with pytest.raises(InputError, match=cause):
            pictures.add_picture(actor, visit_id, data, PictureKind.INFRARED)
    with pytest.raises(InputError, match="on the montage"):
        pictures.add_landmark(actor, picture_id, (-50, 10), (10, 10))
    with pytest.raises(InputError, match="on the picture"):
        pictures.add_landmark(actor, picture_id, (50, 10), (300, 10))


@pytest.mark.parametrize(
    ("table", "cause"),
    [(b"x,y\n1,2\n", "needs the columns"), (b"id,x_deg,y_deg\n1,0,1\n1,2,2\n", "same name")],
)
def test_an_unclear_table_of_points_is_refused(table, cause):
    with pytest.raises(InputError, match=cause):
        read_point_table(table)
