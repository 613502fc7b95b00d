"""Name each job, in place of the path of the module that held it."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

NAME_BY_PATH = {
    "aocore.services.analyses:analysis_job": "analyse-image",
    "aocore.services.demo:fill_demo": "fill-demo",
    "aocore.services.import_jobs:_import": "import-files",
    "aocore.services.montage:rebuild_visit": "rebuild-visit",
    "aocore.services.site_models:_fit_site_model": "fit-site-model",
    "aocore.services.study_windows:prepare_windows": "prepare-study",
}


def upgrade() -> None:
    jobs = sa.table("jobs", sa.column("kind"))
    for path, name in NAME_BY_PATH.items():
        op.execute(jobs.update().where(jobs.c.kind == path).values(kind=name))
