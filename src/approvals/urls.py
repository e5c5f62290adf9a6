from django.urls import path

from approvals.pages import actions, inbox, proposing, records, reviewing

urlpatterns = [
    path("actions/", actions.index, name="actions"),
    path("new/action/", actions.choose_kind, name="choose_action_kind"),
    path("new/action/<slug:kind>/", actions.register, name="register_action"),
    path("actions/<slug:name>/", actions.detail, name="action"),
    path("actions/<slug:name>/edit/", actions.edit, name="edit_action"),
    path("receipts/<uuid:receipt_id>/propose/", proposing.choose_action, name="choose_action"),
    path("receipts/<uuid:receipt_id>/propose/<slug:name>/", proposing.propose, name="propose"),
    path("receipts/<uuid:receipt_id>/items/<int:position>/live/", records.live, name="live_record"),
    path("approvals/", inbox.index, name="approvals"),
    path("approvals/<uuid:request_id>/", reviewing.review, name="review"),
    path("approvals/<uuid:request_id>/edit/", proposing.edit, name="edit_proposal"),
    path("approvals/<uuid:request_id>/again/<slug:state>/", proposing.again, name="propose_again"),
    path("approvals/<uuid:request_id>/standing/", proposing.ask_standing, name="ask_standing"),
]
