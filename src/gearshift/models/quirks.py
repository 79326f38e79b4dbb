"""How providers differ in the way that their models are listed and named."""

from msgspec import Struct

from gearshift.providers.table import Provider


class Quirks(Struct, frozen=True):
    """The defaults describe a provider with an ordinary listing and plain ids."""

    probed: bool = False
    """A slow probe can find it configured although no variable or setting says so."""
    last_resort: bool = False
    """People keep its key for other tools, so the key alone makes it the default only if nothing else is."""
    listing_has_window: bool = False
    """Only the listing knows a model's window and price, unless `[models]` gives the window."""
    listing_has_protocol: bool = False
    """Only the listing knows which protocol a model speaks."""
    downloads_models: bool = False
    """It serves the models that its user has pulled, so an empty listing is a real answer."""
    regional_ids: bool = False
    """An id's prefix says where its requests may be served."""
    optional_prefix: str = ""
    """The provider's own docs write ids with this prefix, which is not part of them."""
    private_prefix: str | None = None
    """Ids with this prefix belong to one account, and may be missing from the listing."""
    unlisted_suffixes: tuple[str, ...] = ()
    """Any listed id may be followed by a colon and one of these."""
    account_env: tuple[str, ...] = ()
    """The variables, besides the key, that decide which models are served."""


_BY_PROTOCOL = {
    "ollama": Quirks(probed=True, listing_has_window=True, downloads_models=True),
    "bedrock": Quirks(
        probed=True,
        regional_ids=True,
        private_prefix="arn:",
        account_env=("AWS_PROFILE", "AWS_ACCESS_KEY_ID", "AWS_REGION", "AWS_DEFAULT_REGION"),
    ),
    "gemini": Quirks(optional_prefix="models/"),
}
_BY_PROVIDER = {
    "OPENROUTER": Quirks(listing_has_window=True, unlisted_suffixes=("nitro", "floor", "online", "exacto")),
    "COPILOT": Quirks(listing_has_window=True, listing_has_protocol=True),
    **dict.fromkeys(
        ("VERTEX", "AZURE", "MISTRAL", "GROQ", "CEREBRAS", "TOGETHER", "FIREWORKS", "ZAI_CODING"),
        Quirks(last_resort=True),
    ),
}
_USUAL = Quirks()


def quirks(provider: Provider) -> Quirks:
    """The quirks of the provider that this one is like, else those of its protocol."""
    return _BY_PROVIDER.get(provider.like) or _BY_PROTOCOL.get(provider.protocol, _USUAL)
