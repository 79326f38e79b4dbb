"""The `apply_patch` tool, in the format that GPT models were trained on."""
