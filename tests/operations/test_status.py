from django.conf import settings

from scanledger.local import services
from scanledger.operations import heartbeats
from tests.support.pages import text_of
from tests.support.servers import eventually, running, signed_in


def test_the_status_page_and_the_overview_say_what_is_not_alive(admin, processes):
    def shown(path="/status/"):
        return text_of(signed_in(admin).get(path))

    broker = heartbeats.client(settings.REDIS_URL)
    broker.delete("none", *broker.keys("alive:*"))
    for words in ("No scan worker is alive", "No delivery worker is alive", "Beat is not alive"):
        assert words in shown()
        assert words in shown("/")
    assert "assistant worker" not in shown().lower()
    with running(processes, services.worker(processes=1), services.beat()):
        eventually(lambda: "Scan workers 1 alive" in shown() and "Beat 1 alive" in shown())
        assert ("No scan worker" in shown(), "No delivery worker" in shown()) == (False, True)
    assert {0 < broker.ttl(key) <= heartbeats.LASTS_SECONDS for key in broker.keys("alive:*")} == {
        True
    }


def test_the_status_page_opens_without_redis(admin, settings):
    settings.REDIS_URL = settings.REDIS_URL.replace("://:", "://:wrong")
    assert "Redis does not answer" in text_of(signed_in(admin).get("/status/"))
