"""Loaded into workers to show that the fault suite can fail: every receiver is taken to honour the key."""

from approvals.senders.webhook import WebhookConfig

WebhookConfig.repeats_are_safe = True
