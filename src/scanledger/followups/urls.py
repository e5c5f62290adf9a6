from django.urls import path

from scanledger.followups import pages

urlpatterns = [
    path("contracts/<uuid:contract_id>/schedule/", pages.schedule, name="schedule"),
    path("contracts/<uuid:contract_id>/schedule/change/", pages.change, name="change_schedule"),
    path(
        "contracts/<uuid:contract_id>/schedule/propose/<slug:name>/",
        pages.proposal,
        name="schedule_proposal",
    ),
    path("channels/", pages.channel_list, name="channels"),
    path("channels/<int:channel_id>/", pages.change_channel, name="change_channel"),
]
