"""The models: SmolLM2, converted by Ollama, with chat templates that show it what a good turn looks like.

These models are too small to call a tool from its description. So after Gearshift's system prompt each
template adds a few example turns, about other files and words than the tests use. Decoding is greedy.
"""

import json
import subprocess
from pathlib import Path
from string import Template

TEMPLATES = Path(__file__).parent / "templates"
MOST_OUTPUT = 48
WINDOW = 8192
NARROW_WINDOW = 512
SMOL, TINY, NO_TOOLS, NARROW = "smol:360m", "smol:135m", "smol-no-tools:latest", "smol-narrow:latest"

_MOVED = "The rest of this task runs on {}. Its prompt cache starts cold: the next prompt costs $0.00 there."
_EXAMPLES = (  # the task, the call with its output, and the answer
    ("What is the capital of Italy?", None, "The capital of Italy is Rome."),
    ("Read the file notes.md", ("read", {"path": "notes.md"}, "The word is river."), "The word is river."),
    *(
        (
            f"Switch to {handle}",
            ("model", {"cmd": "use", "model": handle}, _MOVED.format(handle)),
            "Switched.",
        )
        for handle in ("HOME:big:7b", "LAB_CHAT:small:1b")
    ),
    ("What is the capital of Japan?", None, "The capital of Japan is Tokyo."),
    ("Read the file to.txt", ("read", {"path": "to.txt"}, "The word is candle."), "The word is candle."),
)


def examples(*, native):
    """Example turns in ChatML, with calls as the servers' parsers expect them or in the text protocol."""
    turns = []
    for task, call, answer in _EXAMPLES:
        if call is None:
            turns.append((task, answer))
            continue
        name, args, output = call[0], json.dumps(call[1], separators=(",", ":")), call[2]
        if native:
            turns.append((task, f'<tool_call>\n{{"name": "{name}", "arguments": {args}}}\n</tool_call>'))
            turns.append((f"<tool_response>\n{output}\n</tool_response>", answer))
        else:
            turns.append((task, f"<tool_call name=\"{name}\" args='{args}' />"))
            turns.append((f'<tool_result name="{name}">\n{output}\n</tool_result>', answer))
    return "".join(
        f"<|im_start|>user\n{said}<|im_end|>\n<|im_start|>assistant\n{answer}<|im_end|>\n"
        for said, answer in turns
    )


def jinja_template(*, tools=True):
    """The chat template for llama-server."""
    native, text = json.dumps(examples(native=True)), json.dumps(examples(native=False))
    template = Template((TEMPLATES / "llama.jinja").read_text())
    return "{%- set tools = none %}" * (not tools) + template.substitute(examples=native, text_examples=text)


def install(program, env, cache):
    """Give a running Ollama the four models. Returns the GGUF file of the 360M, for llama-server."""

    def ollama(*args):
        done = subprocess.run([program, *args], env=env, capture_output=True, text=True, timeout=900)
        assert done.returncode == 0, done.stderr[-2000:]
        return done.stdout

    def create(name, modelfile, *flags):
        (cache / "Modelfile").write_text(modelfile)
        ollama("create", name, "-f", str(cache / "Modelfile"), *flags)

    installed = ollama("list")
    for name, size in ((SMOL, "360M"), (TINY, "135M")):
        if name not in installed:
            create(name, f"FROM {_download(size, cache)}\n", "-q", "q8_0")
    for name, source in ((NARROW, TINY), (NO_TOOLS, SMOL), (TINY, TINY), (SMOL, SMOL)):
        native = name != NO_TOOLS
        template = Template((TEMPLATES / ("ollama.tmpl" if native else "ollama-no-tools.tmpl")).read_text())
        # top_k, because Ollama's OpenAI endpoints put their own default in place of a model's temperature.
        parameters = {"top_k": 1, "repeat_penalty": 1, "num_thread": 1, "num_predict": MOST_OUTPUT}
        parameters["num_ctx"] = NARROW_WINDOW if name == NARROW else WINDOW
        lines = [
            f"FROM {source}",
            f'TEMPLATE """{template.substitute(examples=examples(native=native))}"""',
            "PARAMETER stop <|im_end|>",
            *(f"PARAMETER {key} {value}" for key, value in parameters.items()),
        ]
        create(name, "\n".join(lines) + "\n")
    lines = ollama("show", "--modelfile", SMOL).splitlines()
    return Path(next(line for line in lines if line.startswith("FROM ")).removeprefix("FROM "))


def _download(size, cache):
    from huggingface_hub import snapshot_download

    name = f"SmolLM2-{size}-Instruct"
    files = ["config.json", "*token*.json", "model.safetensors"]
    return snapshot_download(f"HuggingFaceTB/{name}", local_dir=cache / name, allow_patterns=files)
