"""A folder of wheels from which pip installs the makers' vLLM for the CPU, with no network."""

import hashlib
import html
import re
import shutil
import urllib.request
from pathlib import Path
from urllib.parse import urljoin

from ansible_collections.rackrail.vllm.plugins.module_utils.door import router
from rackrail.errors import LabError
from rackrail.lab.cache import cached
from rackrail.lab.commands import run, succeeds
from rackrail.lab.machine import PIP, python_index
from rackrail.lab.roots import bootstrap, run_inside

VLLM_RELEASE = "0.32.0"
VLLM_VERSION = f"{VLLM_RELEASE}+cpu"
RAY_VERSION = "2.56.1"
# vLLM built for no device declares none of these.
EXTRA_PACKAGES = ("torch==2.13.0+cpu", "numba==0.65.0", "rackrail-lab-platform==1")
# vLLM reads a recording with it. It is not among the downloads, whose change would compile the kernels again.
AUDIO_PACKAGE = "soundfile==0.14.0"
# The first only chooses between the other two, which work with no GPU too.
NIXL_PACKAGES = ("nixl==1.5.0", "nixl-cu12==1.5.0", "nixl-cu13==1.5.0")

_SOURCE_NAME = f"vllm-{VLLM_RELEASE}.tar.gz"
_SOURCE_SHA256 = "d2c957d5eee3d0985012151315ddc62cbe0cd368fc96a5fc3510438d9dddf2ad"
_PYTORCH_CPU_WHEELS = "https://download.pytorch.org/whl/cpu"
RECIPE = Path(__file__).parent / "engine"
_ENGINE_PYTHON = "3.11"
FOR_DEBIAN_12 = (
    *("--only-binary=:all:", f"--python-version={_ENGINE_PYTHON}", "--platform=manylinux2014_x86_64"),
    *(f"--platform=manylinux_2_{glibc}_x86_64" for glibc in range(17, 37)),
)


def wheelhouse() -> Path:
    downloads = cached("downloads", [RECIPE / "requirements.txt", *EXTRA_PACKAGES, _SOURCE_SHA256], _download)
    compiler = cached("compiler-root", [], lambda root: bootstrap(root, ["g++", "python3-dev", "python3-venv"]))

    def compile_with(script: str, out: Path, *more: tuple[Path, str]) -> None:
        binds = {downloads: "/downloads", RECIPE: "/recipe", out: "/out", **dict(more)}
        run_inside(compiler, binds, "bash", f"/recipe/{script}", VLLM_RELEASE)

    kernels = cached(
        "vllm-kernels",
        [downloads.name, RECIPE / "workspace.sh", RECIPE / "build_kernels.sh"],
        lambda out: compile_with("build_kernels.sh", out),
    )

    def assemble(out: Path) -> None:
        compile_with("build_wheels.sh", out, (kernels, "/kernels"))
        _link_wheels(downloads, out)
        run(*PIP, "download", "--quiet", "--no-deps", *FOR_DEBIAN_12, "--dest", out, AUDIO_PACKAGE)

    recipe = sorted(path for path in RECIPE.rglob("*") if path.suffix in (".py", ".sh", ".toml"))
    return cached("wheels", [kernels.name, AUDIO_PACKAGE, *recipe], assemble)


def node_wheels(engine: Path, python: str) -> Path:
    """The engine's, with what nodes install beside the image: the router, and NIXL for a venv.

    A node with another Python than the engine's can run only the image, and gets the downloader and the router.
    """
    pins = RECIPE / "requirements.txt"
    if python != _ENGINE_PYTHON:
        tools = (*FOR_DEBIAN_12, f"--python-version={python}", "huggingface_hub", f"vllm-router=={router.VERSION}")
        fetch = (*PIP, "download", "--quiet", f"--constraint={pins}", *tools)
        return cached(f"tool-wheels-{python}", [pins, router.VERSION], lambda folder: run(*fetch, "--dest", folder))

    def gather(folder: Path) -> None:
        download = (*PIP, "download", "--quiet", *FOR_DEBIAN_12, "--dest", str(folder))
        _link_wheels(engine, folder)
        run(*download, f"--constraint={pins}", f"vllm-router=={router.VERSION}")
        run(*download, "--no-deps", *NIXL_PACKAGES)

    return cached("node-wheels", [engine.name, router.VERSION, *NIXL_PACKAGES], gather)


def _link_wheels(source: Path, target: Path) -> None:
    for wheel in source.glob("*.whl"):
        (target / wheel.name).hardlink_to(wheel)


def downloader_wheels() -> Path:
    """Only what the model role installs, for nodes that run no engine."""
    pins = RECIPE / "requirements.txt"
    download = (*PIP, "download", "--quiet", *FOR_DEBIAN_12, f"--constraint={pins}", "huggingface_hub")
    return cached("downloader-wheels", [pins], lambda folder: run(*download, "--dest", folder))


def _download(folder: Path) -> None:
    download = (*PIP, "download", "--quiet", "--no-deps", "--dest", str(folder), *FOR_DEBIAN_12)
    run(*download, "--requirement", RECIPE / "requirements.txt")
    torch = EXTRA_PACKAGES[0]
    if not succeeds(*download, torch):
        run(*download, "--index-url", _PYTORCH_CPU_WHEELS, torch)
    _download_source(folder / _SOURCE_NAME)


def _download_source(target: Path) -> None:
    """`pip download` would run the source's build, which asks for the CUDA build of torch."""
    page = f"{python_index()}/vllm/"
    try:
        with urllib.request.urlopen(page, timeout=180) as reply:
            link = re.search(rf'href="([^"]*{re.escape(_SOURCE_NAME)}[^"]*)"', reply.read().decode())
        if not link:
            raise LabError(f"pip's index has no {_SOURCE_NAME}. Point pip at an index that has vLLM's source.")
        with (
            urllib.request.urlopen(urljoin(page, html.unescape(link[1])), timeout=180) as reply,
            target.open("wb") as out,
        ):
            shutil.copyfileobj(reply, out)
    except OSError as error:
        raise LabError(f"Cannot download {_SOURCE_NAME} from pip's index: {error}. Check pip's settings.") from error
    if hashlib.sha256(target.read_bytes()).hexdigest() != _SOURCE_SHA256:
        raise LabError(f"{_SOURCE_NAME} from pip's index has the wrong checksum. Try again, or use another index.")
