from django.test import Client

from scanbase.actors import COMMAND
from scanledger.accounts import tokens


class Api:
    def __init__(self, actor):
        token = tokens.issue(COMMAND, actor.person, "For a test") if actor else "not a token"
        self.client = Client(enforce_csrf_checks=True, headers={"Authorization": f"Bearer {token}"})

    def get(self, path):
        return self.client.get(f"/api/v1{path}")

    def post(self, path, body="", **headers):
        return self.client.post(f"/api/v1{path}", body, "application/json", headers=headers)

    def send(self, method, path, body="", **headers):
        send = getattr(self.client, method)
        return send(f"/api/v1{path}", body, "application/json", headers=headers)
