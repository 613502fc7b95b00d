import pytest

from aocore.errors import InputError, NotAllowedError
from aocore.services.intake.folders import allow_folder, allowed_folder, disallow_folder


def test_only_what_lies_in_an_allowed_folder_may_be_read(actor, tmp_path):
    export = tmp_path / "export"
    export.mkdir()
    allow_folder(actor, f' "{export}" ')
    assert allowed_folder(actor, export / "today") == export / "today"
    for outside in (export / ".." / "data", tmp_path / "export2"):
        with pytest.raises(NotAllowedError):
            allowed_folder(actor, outside)
    disallow_folder(actor, export)
    with pytest.raises(NotAllowedError):
        allowed_folder(actor, export)


@pytest.mark.parametrize("typed", ["", "export", "{}/missing"])
def test_a_folder_is_given_in_full_and_exists(actor, tmp_path, typed):
    with pytest.raises(InputError, match="no such folder"):
        allow_folder(actor, typed.format(tmp_path))
