from functools import partial

import pytest
from streamlit.testing.v1 import AppTest

from aocore.errors import NotAllowedError
from aocore.services.analyse import analyses
from aocore.services.jobs.job_queue import progress_of
from aocore.services.jobs.workers import drain
from aocore.services.studies import site_models
from aocore.services.studies.agreement import study_agreement
from aocore.studies.adaptation import adapt
from aocore.ui.common import session
from aocore.ui.common.navigation import PAGE_BY_NAME
from tests.fixtures.grading import GRADERS, add_visits, grade_all, seen_by, start_study


def test_without_grades_adapting_is_refused_with_the_reason(actor):
    assert "at least 10 subjects" in site_models.readiness(actor).obstacle
    job_id = site_models.start_adapting(actor)
    drain(actor.store, workers=0)
    assert "at least 10 subjects" in progress_of(actor, job_id).failures[0]
    assert len(site_models.list_models(actor)) == 1


def test_a_site_model_is_fitted_switched_to_and_switched_back(actor, actor_as, store, monkeypatch):
    monkeypatch.setattr(site_models, "adapt", partial(adapt, trees=10))
    study_id = start_study(actor, add_visits(actor, 10, 12), GRADERS[:1])
    is_sharp = seen_by(actor, "study_windows").set_index("window_id").image_id % 2 == 1
    # This site wants the opposite of the shipped model, so that a switch cannot go unnoticed.
    grader = actor_as("grader", GRADERS[0])
    grade_all(grader, study_id, lambda turn: 2 if is_sharp[turn.window_id] else 3)

    researcher = actor_as("researcher")
    site_models.start_adapting(researcher)
    drain(store, workers=0)
    fitted, shipped = site_models.list_models(actor)
    cnn = fitted.record.report["scores"][0]
    assert cnn["old"] < 0.1 < 0.9 < cnn["new"]
    assert site_models.model_in_use(actor).id == shipped.id
    with pytest.raises(NotAllowedError):
        site_models.switch_model(researcher, fitted.id)

    def result_with(entry):
        site_models.switch_model(actor, entry.id)
        analyses.analyse_image(actor, 1)
        category = analyses.load_windows(actor, 1).category.mode()[0]
        return analyses.stored_analysis(actor, 1).model, category

    assert result_with(fitted) == ("Site model 1", 2)
    agreement = study_agreement(actor, study_id)
    assert (agreement.learnt, agreement.matrices["CNN"].sum()) == (60, 60)

    monkeypatch.setattr(session, "actor_of", lambda cookies: actor)
    monkeypatch.setattr(session, "_open_once", lambda folder: store)
    page = AppTest.from_file(PAGE_BY_NAME["adapt"].path, default_timeout=60).run()
    assert "fewer errors" in page.success[1].value
    page.selectbox[0].select(shipped.id).run()
    for label in ("Switch to this model", "Confirm"):
        next(button for button in page.button if button.label == label).click().run()
    assert page.metric[0].value == "Shipped model"
    assert result_with(shipped) == (shipped.model.name, 3)
