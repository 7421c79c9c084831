import json
import re
import subprocess
import zipfile
from importlib.metadata import distributions, requires

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from inplace_lens.findings import Kind
from tools.dev.bundle import PYTHONS, TARGETS
from tools.dev.package import build_vsix, this_target
from tools.dev.shell import ROOT


@pytest.fixture(scope="module")
def vsix(tmp_path_factory):
    return build_vsix(this_target(), for_tests_in=tmp_path_factory.mktemp("dist"))


@pytest.fixture(scope="module")
def extension(vsix):
    with zipfile.ZipFile(vsix) as archive:
        archive.extractall(vsix.parent)
    return vsix.parent / "extension"


@pytest.fixture(scope="module")
def bundled(extension):
    wheels = distributions(path=[str(extension / "bundle" / "libs")])
    return {canonicalize_name(wheel.name): wheel for wheel in wheels}


def test_is_under_15_megabytes(vsix):
    assert vsix.stat().st_size < 15_000_000


@pytest.mark.parametrize("python", PYTHONS)
def test_carries_every_dependency_for(python, bundled):
    lines = [*requires("inplace-lens"), *(line for wheel in bundled.values() for line in wheel.requires or [])]
    environment = {"python_version": python, "python_full_version": f"{python}.0", "extra": ""}
    for requirement in map(Requirement, lines):
        name = canonicalize_name(requirement.name)
        if not name.startswith("pyyaml") and (not requirement.marker or requirement.marker.evaluate(environment)):
            assert bundled[name].version in requirement.specifier, requirement


def test_has_the_licence_of_everything_it_carries(extension, bundled):
    text = (extension / "THIRD-PARTY-LICENSES.txt").read_text()
    listed = {canonicalize_name(name) for name in re.findall(r"^={80}\n(\S+) ", text, re.MULTILINE)}
    assert listed >= {*bundled, "vscode-languageclient", "vscode-jsonrpc"}


def test_explains_and_fixes_a_sample_with_a_python_that_has_only_torch(extension, torch_python, explain_sample):
    cli = [torch_python, "-I", extension / "bundle" / "launch.py"]
    folder = explain_sample(*cli)
    fixing = subprocess.run([*cli, "fix", "--apply", "main.py"], cwd=folder, capture_output=True, text=True)
    assert fixing.returncode == 0, fixing.stdout + fixing.stderr
    assert "hidden = hidden + x" in (folder / "main.py").read_text()


def test_settings_offer_every_kind_and_are_documented(extension):
    contributions = json.loads((extension / "package.json").read_text())["contributes"]
    settings = contributions["configuration"]["properties"]
    for name in ("inplaceLens.select", "inplaceLens.ignore"):
        assert settings[name]["items"]["enum"] == [kind.value for kind in Kind]
    assert set(re.findall(r"^\| `(inplaceLens\.\w+)`", (ROOT / "docs" / "settings.md").read_text(), re.M)) == set(
        settings
    )
    manual = (ROOT / "docs" / "editor.md").read_text()
    assert [command["title"] for command in contributions["commands"] if command["title"] not in manual] == []


def test_another_platform_gets_its_own_parser_for_every_python(tmp_path):
    with zipfile.ZipFile(build_vsix(TARGETS["win32-x64"], for_tests_in=tmp_path)) as archive:
        parsers = {name.rsplit("/", 1)[1] for name in archive.namelist() if "/libcst/native." in name}
        assert 'TargetPlatform="win32-x64"' in archive.read("extension.vsixmanifest").decode()
    assert parsers == {f"native.cp{python.replace('.', '')}-win_amd64.pyd" for python in PYTHONS}
