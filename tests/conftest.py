import gc
import os
import shutil

import pytest
from filelock import FileLock
from hypothesis import settings

gc.set_threshold(100_000)  # with torch loaded, full collections are slow
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ |= {"TRL_EXPERIMENTAL_SILENCE": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "WANDB_ERROR_REPORTING": "false"}
for secret in ("WANDB_API_KEY", "OPENAI_API_KEY", "OPENAI_BASE_URL"):
    os.environ.pop(secret, None)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def made_once(tmp_path_factory):
    """Fills a folder for all of xdist's workers."""
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base

    def folder(name, fill):
        with FileLock(shared / f"{name}.lock"):
            if not (shared / f"{name}.done").exists():
                shutil.rmtree(shared / name, ignore_errors=True)  # what a failed attempt left
                (shared / name).mkdir()
                fill(shared / name)
                (shared / f"{name}.done").touch()
        return shared / name

    return folder


@pytest.fixture(scope="session")
def tiny(made_once):
    """The folder of a random two-layer Qwen3 with Qwen3's own chat template."""
    from support.models import save_tiny_model

    return str(made_once("tiny", save_tiny_model))


@pytest.fixture(scope="session")
def parrot(made_once):
    """The folder of a tiny model that wins the first test episode of T1."""
    from support.parrot import save_parrot

    return str(made_once("parrot", save_parrot))


@pytest.fixture(scope="session")
def chat(tiny):
    from lost_update_runtime.models import load_chat
    from lost_update_runtime.weights import find_weights

    return load_chat(find_weights(tiny))


@pytest.fixture(scope="session")
def finished_run(tiny, made_once):
    """Five steps through `accelerate launch`, with a warm start, validation, checkpoints and wandb."""
    from support.runs import launch, tiny_config

    def train(folder):
        config = tiny_config(folder, tiny, max_steps=5, warm_start_steps=2, report_to="wandb")
        process = launch(config, "--output_dir", folder / "run")
        assert process.wait(300) == 0, (folder / "log").read_text()

    return made_once("finished", train) / "run"


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs `lost-update` in this process, in an empty folder."""
    from typer.testing import CliRunner

    from lost_update_cli import app

    monkeypatch.chdir(tmp_path)

    def run(*words, status=0, **options):
        result = CliRunner().invoke(app, [str(word) for word in words], catch_exceptions=False, **options)
        assert result.exit_code == status, result.output
        return result.output

    return run


@pytest.fixture(scope="session")
def chromium():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed")
    return path
