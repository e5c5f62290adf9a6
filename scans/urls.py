from django.urls import path

from scans.pages import contracts, examples, findings, named_sets, registering, runs, tools, writing

urlpatterns = [
    path("tools/", tools.index, name="tools"),
    path("new/tool/", registering.choose_kind, name="choose_kind"),
    path("new/tool/<slug:kind>/", registering.register, name="register_tool"),
    path("tools/<slug:name>/", tools.detail, name="tool"),
    path("tools/<slug:name>/edit/", registering.edit, name="edit_tool"),
    path("tools/<slug:name>/export/", tools.export, name="export_tool"),
    path("new/tool-advice/", registering.advise, name="advise"),
    path("id-sets/", named_sets.index, name="id_sets"),
    path("new/id-set/", named_sets.write, name="new_id_set"),
    path("id-sets/<uuid:set_id>/", named_sets.detail, name="id_set"),
    path("contracts/", contracts.index, name="contracts"),
    path("new/contract/", writing.write, name="new_contract"),
    path("contracts/check-rule/", writing.check_rule, name="check_rule"),
    path("contracts/<uuid:contract_id>/", contracts.detail, name="contract"),
    path("contracts/<uuid:contract_id>/edit/", writing.write, name="edit_contract"),
    path("contracts/<uuid:contract_id>/run/", runs.start, name="start_run"),
    path("contracts/<uuid:contract_id>/clone/", writing.write, {"clone": True}, name="clone_contract"),
    path("contracts/<uuid:contract_id>/review/", runs.review, name="review_contract"),
    path("contracts/<uuid:contract_id>/raise-limit/", runs.raise_limit, name="raise_limit"),
    path("contracts/<uuid:contract_id>/compare/", contracts.compare, name="compare_contract"),
    path("contracts/<uuid:contract_id>/export/", contracts.export, name="export_contract"),
    path("contracts/<uuid:contract_id>/examples/", examples.page, name="examples"),
    path("contracts/<uuid:contract_id>/matches/", findings.page, name="findings"),
    path("new/contract/import/", writing.take_in, name="import_contract"),
    path("runs/", runs.index, name="runs"),
    path("runs/<uuid:run_id>/", runs.detail, name="run"),
    path("runs/<uuid:run_id>/cancel/", runs.cancel, name="cancel_run"),
    path("runs/<uuid:run_id>/retry/", runs.retry, name="retry_run"),
]
