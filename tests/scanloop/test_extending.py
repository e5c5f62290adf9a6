import json
import os
import re
import subprocess
import sys
from pathlib import Path

from tests.support.files import AMOUNT, saved, tool_of
from tests.support.scanning import contract

FORM = """
import os, django
os.environ["DJANGO_SETTINGS_MODULE"] = "scanledger.settings"
django.setup()
from scans.pages.tool_form import ToolForm
print(*(field.label for field in ToolForm(None, "ini").config))
"""


def test_the_package_in_the_docs_installs_and_adds_its_kind(tmp_path, site):
    page = (Path(__file__).parents[2] / "docs/extending.md").read_text()
    for name, text in re.findall(r"`([\w/.]+)`:\n\n```\w+\n(.*?)```", page, re.DOTALL):
        saved(tmp_path / "package", text, name)
    install = [
        "pip",
        "install",
        "--quiet",
        "--no-index",
        "--no-build-isolation",
        "--target",
        tmp_path / "installed",
    ]
    subprocess.run([sys.executable, "-m", *install, tmp_path / "package"], check=True)

    def run(*command):
        return subprocess.run(
            command,
            env=os.environ | {"PYTHONPATH": str(tmp_path / "installed")},
            capture_output=True,
            text=True,
        ).stdout

    tool = tool_of("ini", [AMOUNT], path=saved(tmp_path, "[a]\namount = 9\n[b]\namount = 1\n"))
    files = [
        saved(tmp_path, json.dumps(one), name)
        for name, one in (("c", contract(["a", "b", "c"])), ("t", tool))
    ]
    receipt = json.loads(
        run(Path(sys.executable).with_name("scanledger"), "scan", files[0], "--tool", files[1])
    )
    assert [receipt[key] for key in ("matched", "not_matched", "not_found")] == [1, 1, 1]
    assert run(sys.executable, "-c", FORM) == "File\n"
