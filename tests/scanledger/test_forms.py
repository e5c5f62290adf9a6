"""What a form refuses, remembers and does only once."""

from concurrent.futures import ThreadPoolExecutor

from django.db import connections

from scanledger.assistant.models import Configuration
from scans.models import NamedSet
from tests.support.pages import fields_of, text_of
from tests.support.scanning import register
from tests.support.scheduling import scheduled
from tests.support.servers import signed_in


def test_two_posts_of_one_form_at_once_make_one_thing(operator):
    client = signed_in(operator)
    url = "/new/id-set/"
    form = fields_of(client.post(url, {"pasted": "1\n2"})) | {"name": "Twice", "save": ""}

    def post(_):
        try:
            return client.post(url, form)["Location"]
        finally:
            connections.close_all()

    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(post, range(2))
    assert (first, NamedSet.objects.count()) == (second, 1)
    another = fields_of(client.post(url, {"pasted": "1\n2"})) | {"name": "Twice", "save": ""}
    assert client.post(url, another)["Location"] != first


def test_a_notice_needs_a_recipient(admin, operator, source):
    register(admin, source.tool())
    url = f"/contracts/{scheduled(operator).pk}/schedule/"
    client = signed_in(operator)
    reply = client.post(url, fields_of(client.get(url)) | {"events": ["new"]})
    assert "Nobody would get these notices" in text_of(reply)


def test_an_assistants_budget_must_cover_one_turn(admin):
    client = signed_in(admin)
    url = "/assistant/settings/"
    form = fields_of(client.get(url)) | {
        "key": "sample",
        "model": "sample",
        "budget.dollars": "0.05",
    }
    assert "One turn could take" in text_of(client.post(url, form))
    assert not Configuration.objects.exists()


def test_a_second_sample_starts_with_the_size_of_the_first(auditor, receipt):
    drawn = {"size": "3", "outcome": "matched"}
    reply = signed_in(auditor).post(f"{receipt.get_absolute_url()}samples/", drawn, follow=True)
    assert drawn.items() <= fields_of(reply).items()


def test_a_live_record_leads_back_to_where_it_was_opened(reviewer, receipt):
    url = f"{receipt.get_absolute_url()}items/7/"
    for given, back in (("/approvals/?a=1", "/approvals/?a=1"), ("//example.com/", url)):
        assert signed_in(reviewer).post(f"{url}live/", {"back": given}).context["back"] == back


def test_a_time_names_its_zone(operator, receipt):
    client = signed_in(operator)
    client.cookies["zone"] = "Asia/Tokyo"
    assert " JST by operator" in text_of(client.get("/runs/"))
