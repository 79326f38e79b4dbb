"""Which proxy a request goes through, and which certificate authorities are trusted.

Everything in Gearshift that speaks HTTP follows these rules: providers, MCP servers and web pages.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pyreqwest.http import Url

from gearshift.errors import SettingsError
from gearshift.i18n import _

if TYPE_CHECKING:
    import ssl

_CA_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")


def is_loopback(url: str) -> bool:
    """Whether this address is on this machine."""
    from ipaddress import ip_address

    host = _host(Url(url))
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def proxy_for(url: str, env: Mapping[str, str]) -> str | None:
    """The proxy for an address, or None to connect directly. Loopback is never proxied.

    Raises `SettingsError` when the proxy that applies is not an address.
    """
    address = Url(url)
    name = f"{address.scheme}_proxy"
    proxy = _variable(env, name) or _variable(env, "all_proxy")
    exempt = _variable(env, "no_proxy").lower().replace(",", " ").split()
    if not proxy or is_loopback(url) or any(_exempts(entry, address) for entry in exempt):
        return None
    if "://" not in proxy:
        proxy = f"http://{proxy}"
    if not (Url.is_valid(proxy) and Url(proxy).scheme in ("http", "https", "socks5", "socks5h")):
        raise SettingsError(_("{name} or ALL_PROXY is not a valid address.").format(name=name.upper()))
    return proxy


def ca_bundles(env: Mapping[str, str], *, aws: bool = False) -> dict[str, str]:
    """The files of certificates to trust beside the system's, by the variable that names each.

    `AWS_CA_BUNDLE` counts only for AWS. The variables of other programs often outlive their files, so a
    missing file is an error only in `SSL_CERT_FILE`.
    """
    names = (*_CA_VARIABLES, "AWS_CA_BUNDLE") if aws else _CA_VARIABLES
    paths = {name: path for name in names if (path := env.get(name, "").strip())}
    return {name: path for name, path in paths.items() if name == "SSL_CERT_FILE" or Path(path).is_file()}


def unreadable_bundle(variable: str, path: str) -> SettingsError:
    """The error for a file of certificates that cannot be used."""
    message = _("{name} names {path}, which is not a readable file of PEM certificates.")
    return SettingsError(message.format(name=variable, path=path))


def ssl_context(env: Mapping[str, str], *, aws: bool = False) -> "ssl.SSLContext":
    """A context that trusts the system's authorities and the user's. Loading them blocks for a moment."""
    import ssl

    import truststore

    context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    for variable, path in ca_bundles(env, aws=aws).items():
        try:
            context.load_verify_locations(path)
        except OSError:
            raise unreadable_bundle(variable, path) from None
    return context


def httpx_options(url: str, env: Mapping[str, str], *, aws: bool = False) -> dict[str, Any]:
    """The keywords that make an `httpx2` client follow these rules for one address. It may block."""
    return {"proxy": proxy_for(url, env), "verify": ssl_context(env, aws=aws), "trust_env": False}


def _variable(env: Mapping[str, str], name: str) -> str:
    return (env.get(name) or env.get(name.upper()) or "").strip()


def _host(address: Url) -> str:
    return (address.host_str or "").strip("[]").removesuffix(".")


def _exempts(entry: str, address: Url) -> bool:
    """Whether an entry of NO_PROXY covers an address.

    An entry is `*`, a domain with its subdomains, an IP address or a network, with or without a port.
    """
    from ipaddress import ip_address, ip_network

    name, colon, port = entry.rpartition(":")
    if not colon or (":" in name and not name.endswith("]")):  # a bare IPv6 address has no port
        name = entry
    elif port != str(address.port_or_known_default):
        return False
    name, host = name.strip("[]"), _host(address)
    if name == "*":
        return True
    try:
        return ip_address(host) in ip_network(name, strict=False)
    except ValueError:
        return f".{host}".endswith(f".{name.removeprefix('*').strip('.')}")
