"""The `webhook` kind: a POST that is signed as Standard Webhooks describes."""

import re
from datetime import UTC, datetime

from standardwebhooks.webhooks import Webhook

from approvals.senders.http import RequestConfig, RequestSender
from scanloop.errors import Refusal
from scanloop.net.endpoint import NamedSecret

SIGNING_KEY = "signing_key"


class WebhookConfig(RequestConfig):
    named_secrets = {
        SIGNING_KEY: NamedSecret("Signing key", part="main")
    } | RequestConfig.named_secrets

    def secret_names(self) -> set[str]:
        return super().secret_names() | {SIGNING_KEY}

    def check_secrets(self, values: dict[str, str]) -> None:
        super().check_secrets(values)
        found = re.fullmatch(r"whsec_([A-Za-z0-9+/]{16,})={0,2}", values[SIGNING_KEY])
        if not found or len(found[1]) % 4 == 1:
            advice = "To make one, put whsec_ before the output of: openssl rand -base64 32"
            raise Refusal(
                f"{SIGNING_KEY} must be whsec_ and at least 16 characters of base64. {advice}",
                self.key_of(SIGNING_KEY),
            )


class WebhookSender(RequestSender[WebhookConfig]):
    title = "Signed webhook"
    blurb = "A JSON POST for each item, signed as Standard Webhooks describes, with a signing key."
    config_model = WebhookConfig

    def key_headers(self, key: str, body: bytes | None) -> dict[str, str]:
        now = datetime.now(UTC).replace(microsecond=0)
        signature = Webhook(self.secrets[SIGNING_KEY]).sign(key, now, (body or b"").decode())
        return {
            "webhook-id": key,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": signature,
        }
