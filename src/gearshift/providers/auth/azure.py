"""Azure OpenAI, with a key or with Microsoft Entra ID."""

from gearshift.concurrency import in_daemon_thread
from gearshift.errors import ProviderError
from gearshift.i18n import _
from gearshift.providers import credentials
from gearshift.providers.auth.account import Account, TokenAccount

SCOPE = "https://cognitiveservices.azure.com/.default"
_MANAGED_IDENTITY = ("AZURE_TOKEN_CREDENTIALS", "IDENTITY_ENDPOINT", "AZURE_CLIENT_ID")


class AzureAccount(TokenAccount):
    """Without a key, it uses whoever azure-identity finds: a service principal, `az login`, and so on."""

    async def headers(self, usual_header: str) -> dict[str, str]:
        """The key, or else Entra's token."""
        if credentials.source(self.provider, self.settings.env) == credentials.ENTRA:
            return await self.bearer()
        return await Account.headers(self, usual_header)

    async def obtain(self) -> tuple[str, float]:
        """A token from Entra."""
        return await in_daemon_thread(self._ask_entra)

    def _ask_entra(self) -> tuple[str, float]:
        import logging

        from azure.core.exceptions import AzureError
        from azure.identity import DefaultAzureCredential

        library_log = logging.getLogger("azure.identity")
        if not library_log.hasHandlers():  # Python would print its warnings, which repeat the error
            library_log.addHandler(logging.NullHandler())
        # Off an Azure machine, asking the metadata service for a managed identity only wastes seconds.
        managed = any(self.settings.env.get(name) for name in _MANAGED_IDENTITY)
        try:
            with DefaultAzureCredential(exclude_managed_identity_credential=not managed) as identity:
                granted = identity.get_token(SCOPE)
        except (AzureError, ValueError) as error:
            message = _("Entra ID gave no token. Run `az login`, or set AZURE_OPENAI_API_KEY. {cause}")
            raise ProviderError(message.format(cause=error), "auth") from None
        return granted.token, granted.expires_on
