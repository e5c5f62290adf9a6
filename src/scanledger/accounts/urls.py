from allauth.account import views as allauth
from allauth.mfa.base import views as mfa
from django.urls import path

from scanledger.accounts import invitations, sso, totp
from scanledger.accounts.pages import groups, own, tokens, users

urlpatterns = [
    path("sign-in/", allauth.login, name="account_login"),
    path("sign-in/code/", mfa.authenticate, name="mfa_authenticate"),
    path("sign-in/<slug:provider_id>/start/", sso.start, name="openid_connect_login"),
    path("sign-in/<slug:provider_id>/callback/", sso.callback, name="openid_connect_callback"),
    path("sign-out/", allauth.logout, name="account_logout"),
    path("welcome/<uidb64>/<token>/", invitations.ChoosePassword.as_view(), name="choose_password"),
    path("account/", own.account, name="mfa_index"),
    path("account/", own.account, name="account"),
    path("account/password/", own.change_password, name="account_change_password"),
    path("account/confirm/", allauth.reauthenticate, name="account_reauthenticate"),
    path("account/confirm/code/", mfa.reauthenticate, name="mfa_reauthenticate"),
    path("account/codes/set-up/", totp.SetUp.as_view(), name="mfa_activate_totp"),
    path("account/codes/remove/", totp.Remove.as_view(), name="mfa_deactivate_totp"),
    path("account/inactive/", allauth.account_inactive, name="account_inactive"),
    path("account/tokens/<uuid:token_id>/revoke/", own.revoke_token, name="revoke_token"),
    path("new/user/", users.new, name="new_user"),
    path("users/", users.index, name="users"),
    path("users/<int:user_id>/", users.detail, name="user"),
    path("groups/", groups.index, name="groups"),
    path("groups/<int:group_id>/", groups.detail, name="group"),
    path("tokens/", tokens.index, name="tokens"),
]
