from django.urls import path

from scanbase.background import pages

urlpatterns = [
    path("jobs/", pages.index, name="jobs"),
    path("jobs/<uuid:job_id>/", pages.detail, name="job"),
    path("jobs/<uuid:job_id>/cancel/", pages.cancel, name="cancel_job"),
    path("jobs/<uuid:job_id>/file/", pages.file, name="job_file"),
]
