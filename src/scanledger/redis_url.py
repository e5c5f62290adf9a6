"""The address of Redis, written so that every client checks a certificate in the same way.

Given a bare `rediss://`, Celery's client trusts any certificate. It does the same when it does not
know the value of `ssl_cert_reqs`. Every client reads options in the address, so they go there.
"""

import os
from urllib.parse import parse_qsl, urlencode, urlsplit

_PATHS = ("ssl_ca_certs", "ssl_ca_path", "ssl_certfile", "ssl_keyfile")


def verifying(url: str) -> str:
    """Raises ValueError, which never quotes the address."""
    parts = urlsplit(url)
    options = dict(parse_qsl(parts.query))
    if parts.scheme != "rediss":
        if any(name.startswith("ssl_") for name in options):
            raise ValueError("It has TLS options, which redis:// does not use. Write rediss://.")
        return url
    if options.setdefault("ssl_cert_reqs", "required") not in ("required", "optional", "none"):
        raise ValueError("ssl_cert_reqs is required, optional or none. Leave it out to verify.")
    options.setdefault("ssl_check_hostname", str(options["ssl_cert_reqs"] != "none").lower())
    for name in _PATHS:
        if name in options and not os.access(options[name], os.R_OK):
            raise ValueError(f"{name} names {options[name]!r:.200}, which cannot be read.")
    return parts._replace(query=urlencode(options)).geturl()
