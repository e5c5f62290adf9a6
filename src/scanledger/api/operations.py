from django.http import HttpResponse
from ninja import Router
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from scanledger.api.problems import PROBLEMS
from scanledger.api.protocol import Bearer, Call, file_reply
from scanledger.operations.metrics import exposition

router = Router(tags=["Operations"])


@router.get(
    "/metrics",
    response=PROBLEMS,
    auth=Bearer("operations.monitor"),
    openapi_extra=file_reply("text/plain"),
)
def get_metrics(request: Call) -> HttpResponse:
    """For Prometheus. It needs an administrator's token, which may be one for the metrics only."""
    return HttpResponse(exposition(), CONTENT_TYPE_PLAIN_0_0_4)
