from django.urls import path

from scanledger.packs import pages, runs, schedule

urlpatterns = [
    path("packs/", pages.index, name="packs"),
    path("new/pack/", pages.write, name="new_pack"),
    path("new/pack/<slug:slug>/", pages.install, name="install_pack"),
    path("packs/<uuid:pack_id>/", pages.detail, name="pack"),
    path("packs/<uuid:pack_id>/edit/", pages.write, name="edit_pack"),
    path("packs/<uuid:pack_id>/run/", runs.start, name="run_pack"),
    path("packs/<uuid:pack_id>/schedule/", schedule.page, name="pack_schedule"),
    path("packs/<uuid:pack_id>/schedule/change/", schedule.change, name="change_pack_schedule"),
    path("pack-runs/<uuid:run_id>/", runs.detail, name="pack_run"),
    path("pack-runs/<uuid:run_id>/cancel/", runs.cancel, name="cancel_pack_run"),
    path("pack-runs/<uuid:run_id>/retry/", runs.retry, name="retry_pack_run"),
    path("pack-runs/<uuid:run_id>/bundle/", runs.bundle, name="pack_bundle"),
]
