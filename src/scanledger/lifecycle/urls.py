from django.urls import path

from scanledger.lifecycle import pages

urlpatterns = [
    path("files/", pages.uploads, name="uploads"),
    path("manage/<slug:kind>/<slug:key>/", pages.manage, name="manage"),
    path(
        "manage/<slug:kind>/<slug:key>/restore-version/",
        pages.restore_version,
        name="restore_version",
    ),
]
