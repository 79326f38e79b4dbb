"""Whether the variables for proxies and certificate authorities can be used. Nothing is sent."""

import ssl
from collections.abc import Iterator, Mapping
from urllib.parse import urlsplit

from gearshift.doctor.finding import Finding
from gearshift.errors import SettingsError
from gearshift.i18n import _
from gearshift.providers.network import ca_bundles, proxy_for, unreadable_bundle

_BUNDLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "AWS_CA_BUNDLE")


def check_network(env: Mapping[str, str]) -> Iterator[Finding]:
    """A finding for the proxy and for each file of certificates, where one is set."""
    try:
        if proxy := proxy_for("https://example.com", env):
            yield Finding("proxy", "ok", urlsplit(proxy).netloc.rpartition("@")[2])
    except SettingsError as error:
        yield Finding("proxy", "broken", str(error), _("Write it as http://HOST:PORT."))
    in_use = ca_bundles(env, aws=True)
    for variable in _BUNDLES:
        if variable in in_use:
            yield _check_bundle(variable, in_use[variable])
        elif path := env.get(variable, "").strip():
            detail = _("{path} does not exist, so it is ignored").format(path=path)
            yield Finding(variable, "warning", detail, _("Correct the variable, or unset it."))


def _check_bundle(variable: str, path: str) -> Finding:
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(path)
    except OSError:
        fix = _(
            "Name a file that holds `BEGIN CERTIFICATE`. `openssl x509 -inform der` converts a binary one."
        )
        return Finding(variable, "broken", str(unreadable_bundle(variable, path)), fix)
    return Finding(variable, "ok", path)
