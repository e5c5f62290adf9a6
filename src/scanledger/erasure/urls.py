from django.urls import path

from scanledger.erasure.pages import holds, policy, requests, searching

urlpatterns = [
    path("erasures/", requests.index, name="erasures"),
    path("erasures/file/", requests.journal, name="erasures_file"),
    path("erasures/<uuid:erasure_id>/", requests.detail, name="erasure"),
    path("new/erasure/", searching.find_person, name="find_person"),
    path("holds/", holds.index, name="holds"),
    path("holds/<int:hold_id>/release/", holds.release, name="release_hold"),
    path("retention/", policy.page, name="retention"),
]
