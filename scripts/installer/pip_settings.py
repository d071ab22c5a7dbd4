"""Tell uv what the user has told pip, since uv reads neither pip.conf nor PIP_ variables."""

import ast
from collections.abc import Mapping

_SECTIONS = ["global", "install", ":env:"]  # a later one wins, as in pip
_ALIASES = {"default-timeout": "timeout", "pypi-url": "index-url"}
# Through the environment, because addresses may hold passwords and anyone can read a command line.
_VARIABLES = {
    "index-url": ["UV_INDEX_URL"],
    "extra-index-url": ["UV_EXTRA_INDEX_URL"],
    "trusted-host": ["UV_INSECURE_HOST"],
    "constraint": ["UV_CONSTRAINT"],
    "cert": ["SSL_CERT_FILE"],
    "client-cert": ["SSL_CLIENT_CERT"],
    "proxy": ["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"],
    "timeout": ["UV_HTTP_TIMEOUT"],
    "retries": ["UV_HTTP_RETRIES"],
    "find-links": ["UV_FIND_LINKS"],
}
# These change neither what is installed nor where it comes from.
_HARMLESS = {
    *("break-system-packages", "cache-dir", "disable-pip-version-check", "no-cache-dir"),
    *("no-color", "no-input", "no-python-version-warning", "no-warn-script-location"),
    *("prefer-binary", "progress-bar", "quiet", "require-virtualenv", "root-user-action"),
    "verbose",
}
# Where uv keeps files and how hard it works stay the user's choice; the rest follows pip alone.
_KEPT = ("UV_CACHE_DIR", "UV_LINK_MODE", "UV_CONCURRENT_")


def parse(listing: str) -> dict[str, str]:
    """The settings of `pip install`, from what `pip config list` prints."""
    pairs = [line.partition("=") for line in listing.splitlines()]
    settings = {}
    for section in _SECTIONS:
        for key, _, quoted in pairs:
            found_in, _, name = key.partition(".")
            if found_in == section and (value := ast.literal_eval(quoted)):
                settings[_ALIASES.get(name, name)] = value
    settings.pop("config-file", None)  # pip has already read it
    return settings


def unknown_to_uv(settings: Mapping[str, str]) -> list[str]:
    return sorted(settings.keys() - _VARIABLES.keys() - _HARMLESS)


def environment_for_uv(settings: Mapping[str, str], current: Mapping[str, str]) -> dict[str, str]:
    environment = {
        name: value
        for name, value in current.items()
        if not name.startswith("UV_") or name.startswith(_KEPT)
    }
    if "UV_CACHE_DIR" not in environment:  # ours is deleted, and links into it would dangle
        environment.pop("UV_LINK_MODE", None)
    environment |= {"UV_NO_CONFIG": "1", "UV_SYSTEM_CERTS": "1"}
    environment["UV_INDEX_STRATEGY"] = "unsafe-best-match"  # pip looks in every index
    if bundle := current.get("REQUESTS_CA_BUNDLE") or current.get("CURL_CA_BUNDLE"):
        environment["SSL_CERT_FILE"] = bundle
    for name in settings.keys() & _VARIABLES.keys():
        value = settings[name]
        if name == "timeout":
            value = str(max(1, round(float(value))))
        elif name not in ("cert", "client-cert"):  # a path may have spaces
            value = ("," if name == "find-links" else " ").join(value.split())
        environment |= dict.fromkeys(_VARIABLES[name], value)
    return environment
