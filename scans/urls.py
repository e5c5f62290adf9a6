from django.urls import path

from scans.pages import contracts, runs, tools

urlpatterns = [
    path("tools/", tools.index, name="tools"),
    path("new/tool/", tools.choose_kind, name="choose_kind"),
    path("new/tool/<slug:kind>/", tools.register, name="register_tool"),
    path("tools/<slug:name>/", tools.detail, name="tool"),
    path("tools/<slug:name>/edit/", tools.edit, name="edit_tool"),
    path("contracts/", contracts.index, name="contracts"),
    path("new/contract/", contracts.write, name="new_contract"),
    path("contracts/check-rule/", contracts.check_rule, name="check_rule"),
    path("contracts/<uuid:contract_id>/", contracts.detail, name="contract"),
    path("contracts/<uuid:contract_id>/edit/", contracts.write, name="edit_contract"),
    path("contracts/<uuid:contract_id>/run/", runs.start, name="start_run"),
    path("runs/", runs.index, name="runs"),
    path("runs/<uuid:run_id>/", runs.detail, name="run"),
    path("runs/<uuid:run_id>/cancel/", runs.cancel, name="cancel_run"),
    path("runs/<uuid:run_id>/retry/", runs.retry, name="retry_run"),
]
