"""Regenerate the catalog's data files from litellm's model table and the installed genai-prices.

    pip download --no-deps --dest /tmp litellm==1.115.1
    python scripts/update_capabilities.py /tmp/litellm-1.115.1-*.whl

Without a wheel, only the prices are regenerated: do that after upgrading genai-prices.
"""

import argparse
import json
import zipfile
from datetime import date
from importlib.metadata import version
from pathlib import Path

import msgspec

from gearshift.catalog import capabilities, curated, names, prices
from gearshift.catalog.capabilities import Entry

DATA = Path(capabilities.__file__).with_name("data")
TABLE = "litellm/model_prices_and_context_window_backup.json"
PROVIDERS = {
    "anthropic": "CLAUDEAI",
    "openai": "OPENAI",
    "gemini": "GOOGLEAI",
    "bedrock_converse": "BEDROCK",
    "xai": "XAI",
    "zai": "ZAI",
    "moonshot": "MOONSHOT",
    "minimax": "MINIMAX",
    "deepseek": "DEEPSEEK",
    "github_copilot": "COPILOT",
    "vertex_ai-anthropic_models": "VERTEX",
    "mistral": "MISTRAL",
    "groq": "GROQ",
    "cerebras": "CEREBRAS",
    "together_ai": "TOGETHER",
    "fireworks_ai": "FIREWORKS",
}
FLAGS = {
    "vision": "supports_vision",
    "json_mode": "supports_response_schema",
    "tools": "supports_function_calling",
    "adaptive_thinking": "supports_adaptive_thinking",
    "reasoning": "supports_reasoning",
    "prompt_cache": "supports_prompt_caching",
}
# Bedrock lists each model once for each region. Other regions' ids find their facts by the maker's name.
BEDROCK_PREFIXES = ("global.", "us.anthropic.", "eu.anthropic.", "us.amazon.")
# Hosts of open models keep many old ones in the table, so only current ones with tools are taken.
OPEN_HOSTS = ("MISTRAL", "GROQ", "CEREBRAS", "TOGETHER", "FIREWORKS")

# Facts that the table lacks or has wrong.
SEES_AND_REASONS = ("vision", "tools", "reasoning")
CORRECTIONS: dict[str, dict[str, dict]] = {
    "MOONSHOT": {"kimi-k3.2-flash": {"capabilities": (*SEES_AND_REASONS, "prompt_cache")}},
    "MINIMAX": {"MiniMax-M2.7": {"max_output": 131_072}},
    "MISTRAL": {"mistral-5-flash": {"capabilities": SEES_AND_REASONS, "context_window": 1_048_576}},
}


def is_past(row: dict) -> bool:
    """Whether a model has been shut down."""
    return row.get("deprecation_date", "9999") <= date.today().isoformat()


def is_wanted(provider: str, id: str, row: dict) -> bool:
    """Whether a row is a chat model that anyone can call by this id."""
    return (
        row.get("mode") in ("chat", "responses")
        and row.get("supported_output_modalities", ["text"]) == ["text"]
        and names.is_chat(id)
        and not id.startswith("ft:")
        and not id.endswith("@default")
        and (provider in OPEN_HOSTS or "/" not in id)
        and (provider not in OPEN_HOSTS or (row.get(FLAGS["tools"]) and not is_past(row)))
        and (provider != "FIREWORKS" or id.startswith("accounts/fireworks/models/"))
        and (provider != "BEDROCK" or id.startswith(BEDROCK_PREFIXES))
    )


def read_table(wheel: Path) -> dict[str, dict[str, Entry]]:
    """Our providers' chat models. A curated id that the table lacks takes after its forerunner."""
    with zipfile.ZipFile(wheel) as archive:
        rows = json.loads(archive.read(TABLE))
    tables: dict[str, dict[str, Entry]] = {provider: {} for provider in PROVIDERS.values()}
    for name, row in rows.items():
        provider = PROVIDERS.get(row.get("litellm_provider"))
        id = name.removeprefix(f"{row.get('litellm_provider')}/").removeprefix("vertex_ai/")
        if provider and is_wanted(provider, id, row):
            shutdown = row.get("deprecation_date")
            tables[provider][id] = Entry(
                tuple(capability for capability, flag in FLAGS.items() if row.get(flag)),
                row.get("max_input_tokens"),
                row.get("max_output_tokens"),
                date.fromisoformat(shutdown) if shutdown else None,
            )
    for provider, table in tables.items():
        for id in curated.defaults(provider):
            if id not in table:
                table[id] = capabilities.forerunner(table, id) or Entry(("tools",))
            if names.stem(id) != names.key(id):  # the undated name is an alias, and resolves to this id
                table.pop(names.stem(id), None)
        for id, facts in CORRECTIONS.get(provider, {}).items():
            table[id] = msgspec.structs.replace(table[id], **facts)
    tables["VERTEX"] = vertex_table(tables)
    return tables


def vertex_table(tables: dict[str, dict[str, Entry]]) -> dict[str, Entry]:
    """Vertex has no listing, so it gets the current Gemini and Claude models besides those in the table."""
    table = dict(tables["VERTEX"])
    for maker in ("GOOGLEAI", "CLAUDEAI"):
        for id in curated.defaults(maker):
            if names.stem(id) not in map(names.stem, table):
                table[id] = tables[maker][id]
    dated = {names.stem(id) for id in table if "@" in id}
    return {id: entry for id, entry in table.items() if id not in dated}


def lines(table: dict, indent: str = "") -> str:
    """A JSON object with one key a line, so that an update reads well as a diff."""
    rows = (f"{indent} {json.dumps(key)}:{msgspec.json.encode(table[key]).decode()}" for key in sorted(table))
    return "{\n" + ",\n".join(rows) + f"\n{indent}}}"


def main() -> None:
    """Write the files."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("wheel", type=Path, nargs="?", help="a litellm wheel")
    if wheel := parser.parse_args().wheel:
        tables = {p: msgspec.Raw(lines(table, " ")) for p, table in read_table(wheel).items()}
        source = " ".join(wheel.name.split("-")[:2])
        (DATA / "capabilities.json").write_text(lines({**tables, "source": source}) + "\n")
    tariffs = {
        f"{provider}:{id.lower()}": prices.look_up(provider, id)
        for provider in prices.PROVIDER_IDS
        for id in capabilities.entries(provider)
    }
    release = (version("genai-prices"), prices.data_file().stat().st_size)
    (DATA / "prices.json").write_text(lines({**tariffs, "genai-prices": release}) + "\n")
    print(f"Wrote {len(tariffs)} models to {DATA}.")


if __name__ == "__main__":
    main()
