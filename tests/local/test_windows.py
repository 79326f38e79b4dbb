"""Prompts that outgrow a window. A model with a narrow one stands for Ollama's default, to keep them short."""

import pytest
from local.bench import PATHS, SCRIPTED
from local.models import NARROW, NARROW_WINDOW, SMOL
from workbench import words

from gearshift.simulator import call


def delegate_a_long_file(local, provider):
    local.file("long.txt", words(2600))
    order = {"model": f"{provider}:{NARROW}", "prompt": "Say yes.", "inputs": ["long.txt"], "max_tokens": 16}
    local.script(call("model", cmd="delegate", **order), "Done.")
    run = local.task("Look at long.txt", SCRIPTED)
    local.check_ledger()
    return run, local.calls[0].counts()[0]


def test_the_native_api_widens_the_window_and_the_whole_prompt_is_read(local):
    run, read = delegate_a_long_file(local, "OLLAMA")
    assert read > 1.5 * NARROW_WINDOW
    assert run.notices == ""


@pytest.mark.parametrize("provider", [name for name in PATHS if name.startswith("OLLAMA_")])
def test_ollamas_other_apis_cut_the_prompt_and_the_user_is_told(local, provider):
    run, read = delegate_a_long_file(local, provider)
    assert read <= NARROW_WINDOW
    assert "cutting the prompt" in run.notices


@pytest.mark.parametrize("provider", [name for name in PATHS if not name.startswith("OLLAMA_")])
def test_a_prompt_beyond_the_models_own_window_fails_and_names_the_fix(local, provider):
    digits = " ".join(map(str, range(10_000, 12_000)))  # a token each, so the estimate lets it through
    run = local.task("Add these up.", f"{provider}:{SMOL}", stdin=digits, status=1)
    assert [c.status for c in local.calls] == [400]
    assert "larger window" in run.result["error"]
    local.check_ledger()
