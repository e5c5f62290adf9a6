from django.urls import path

from scanledger.audit.pages import history, item, ledger, proofs, receipt

urlpatterns = [
    path("audit/", history.page, name="history"),
    path("audit/item/", item.page, name="timeline"),
    path("audit/ledger/", ledger.page, name="ledger"),
    path("audit/checks/", proofs.checks, name="integrity"),
    path("audit/checks/<int:check_id>/", proofs.check, name="check"),
    path("audit/keys/", proofs.keys, name="keys"),
    path("audit/keys.pem", proofs.public_keys, name="public_keys"),
    path("audit/checkpoint/", proofs.checkpoint, name="checkpoint"),
    path("receipts/<uuid:receipt_id>/bundle/", receipt.bundle, name="bundle"),
    path("receipts/<uuid:receipt_id>/samples/", receipt.samples, name="samples"),
    path("receipts/<uuid:receipt_id>/samples/<int:number>/", receipt.samples, name="sample"),
]
