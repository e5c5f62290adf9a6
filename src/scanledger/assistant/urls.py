from django.urls import path

from scanledger.assistant import pages, settings_page

urlpatterns = [
    path("assistant/", pages.index, name="assistant"),
    path("assistant/settings/", settings_page.page, name="assistant_settings"),
    path("assistant/<uuid:conversation_id>/", pages.conversation, name="conversation"),
    path("assistant/<uuid:conversation_id>/transcript/", pages.transcript, name="transcript"),
    path("runs/<uuid:run_id>/save-contract/", pages.save_contract, name="save_contract"),
]
