from django.urls import path

from scanledger.reports import pages

urlpatterns = [
    path("receipts/<uuid:receipt_id>/report/", pages.of_receipt, name="receipt_report"),
    path("pack-runs/<uuid:run_id>/report/", pages.of_pack_run, name="pack_report"),
    path("contracts/<uuid:contract_id>/report/", pages.of_period, name="period_report"),
]
