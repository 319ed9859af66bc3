"""Check that the default install resolves to wheels alone, for each Python on each machine.

pip reads markers as those of the Python that runs it, whatever `--platform` says. So we apply our
own markers here, and hand it the requirements that are left.
"""

import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

from packaging.requirements import Requirement

PYTHONS = ("3.11", "3.12", "3.13", "3.14")
LINUX = [f"manylinux_2_{minor}" for minor in range(17, 29)] + ["manylinux2014"]
MACHINES = {
    ("linux", "x86_64"): [f"{tag}_x86_64" for tag in LINUX],
    ("linux", "aarch64"): [f"{tag}_aarch64" for tag in LINUX],
    ("darwin", "arm64"): ["macosx_14_0_arm64"],
    ("win32", "AMD64"): ["win_amd64"],
}


def requirements(python, system, machine):
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    target = {"python_version": python, "sys_platform": system, "platform_machine": machine}
    return [
        f"{each.name}{each.specifier}"
        for each in map(Requirement, project["dependencies"])
        if each.marker is None or each.marker.evaluate(target)
    ]


def complaint(wanted, python, system, machine):
    """Why pip cannot download these as wheels; empty if it can."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "pip", "download", "--quiet", "--only-binary", ":all:"]
        command += [f"--dest={folder}", f"--python-version={python}"]
        command += [f"--platform={tag}" for tag in MACHINES[system, machine]]
        done = subprocess.run([*command, *wanted], capture_output=True, text=True)
    return done.stderr[-800:] if done.returncode else ""


def resolves(*target):
    wanted = requirements(*target)
    fault, has_ecos = complaint(wanted, *target), any(each.startswith("ecos") for each in wanted)
    if not has_ecos and not complaint(["--no-deps", "ecos"], *target):
        fault += "ECOS has a wheel here, but is left out."
    outcome = f"FAILS\n{fault}" if fault else f"resolves, with{'' if has_ecos else 'out'} ECOS"
    print("Python {} on {} {}:".format(*target), outcome, flush=True)
    return not fault


if __name__ == "__main__":
    results = [resolves(python, *machine) for python in PYTHONS for machine in MACHINES]
    sys.exit(not all(results))
