"""The sites that a browser may reach."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from urllib.parse import urlsplit

from rigline._errors import invalid

_SITE = re.compile(r"(https?)://(\*|(?:\*\.)?[\w.-]+|\[[\da-f:]+\])(?::(\d+))?(?:[/?#].*)?", re.I)
_USUAL_PORTS = {"http": 80, "https": 443}
_NOWHERE = "blocked.invalid"

#: What Chromium says of any other site.
BLOCKED = "net::ERR_PROXY_CONNECTION_FAILED"


class Sites:
    """Each URL stands for its scheme, host and port. A host may be `*` or start with `*.`."""

    def __init__(self, urls: Iterable[str]) -> None:
        self._origins = sorted({_checked_origin(url) for url in urls})

    def allows(self, url: str) -> bool:
        origin = _origin(url)
        return any(fnmatchcase(origin, each.replace("[", "[[]")) for each in self._origins)

    def names(self, url: str) -> bool:
        """Whether it is a site that somebody named, and so is meant to be up."""
        return _origin(url) in self._origins

    def chromium_flags(self) -> list[str]:
        """All else goes to a proxy that does not exist, which catches links and redirects too."""
        return [
            f"--proxy-server=http://{_NOWHERE}",
            f"--host-resolver-rules=MAP {_NOWHERE} ~NOTFOUND",
            f"--proxy-bypass-list={';'.join(['<-loopback>', *self._origins])}",
            "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
        ]


def _checked_origin(url: str) -> str:
    if isinstance(url, str) and _SITE.fullmatch(url) and (origin := _origin(url)):
        return origin
    raise invalid(
        f"{url!r} is not a site, such as http://localhost:7770 or https://*.example.com.",
    )


def _origin(url: str) -> str:
    try:
        parts = urlsplit(url)
        host, port = parts.hostname or "", parts.port or _USUAL_PORTS[parts.scheme]
    except (KeyError, ValueError):
        return ""
    if parts.scheme not in _USUAL_PORTS or not host or "\\" in parts.netloc:
        return ""
    return f"{parts.scheme}://{f'[{host}]' if ':' in host else host}:{port}"
