from django.http import HttpResponse
from ninja import Router

from receipts import signing
from scanledger.api.problems import PROBLEMS
from scanledger.api.protocol import Bearer, Call, file_reply
from scanledger.audit import checkpoints

router = Router(tags=["Audit"])
_PEM = "application/x-pem-file"


@router.get("/keys", response=PROBLEMS, openapi_extra=file_reply(_PEM))
def get_keys(request: Call) -> HttpResponse:
    """The public signing keys as PEM, newest first."""
    return HttpResponse(signing.public_keys(), content_type=_PEM)


@router.post(
    "/checkpoints",
    auth=Bearer("audit.inspect"),
    response=PROBLEMS,
    openapi_extra=file_reply("application/json"),
)
def make_checkpoint(request: Call) -> HttpResponse:
    """A signed checkpoint of the ledger as it is now, to keep elsewhere."""
    return HttpResponse(checkpoints.make(request.auth).envelope, content_type="application/json")
