import doctest
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import aocore
from aocore import api

MANUAL = Path(__file__).parents[1] / "docs" / "python.md"


def test_every_function_has_an_example_that_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    offered = [getattr(aocore, name) for name in aocore.__all__]
    assert all(">>>" in each.__doc__ for each in offered if not isinstance(each, type))
    assert doctest.testmod(api).failed == 0


def test_the_manuals_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = MANUAL.read_text(encoding="utf-8").split("```python")[1].split("```")[0]
    exec(example, {})
    assert (tmp_path / "results" / "summary.csv").is_file()


def test_help_loads_no_science():
    program = "import sys, aocore.cli; aocore.cli.build_app(); print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "False"


def test_mistakes_are_named():
    with pytest.raises(aocore.InputError, match="scale"):
        aocore.analyse(np.eye(100))
    with pytest.raises(aocore.InputError, match=r"shape \(100, 100, 3\)"):
        aocore.read(np.ones((100, 100, 3)), um_per_px=1)
    with pytest.raises(aocore.InputError, match="read the file again"):
        aocore.analyse(aocore.read(np.eye(100), um_per_px=1), um_per_px=2)
