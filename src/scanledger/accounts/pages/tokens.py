"""Everyone's tokens, for an administrator."""

from django.db.models import Q
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import render

from receipts.exports.lists import export_listing
from scanbase.tables.table import Columns, table_of
from scanbase.web.paging import Listing
from scanledger.accounts import tokens
from scanledger.accounts.pages.users import administrator

_COLUMNS: Columns = {
    "id": "id",
    "name": "name",
    "user": "user.username",
    "read_only": "read_only",
    "narrowed": lambda token: token.tools is not None,
    "made": "created_at",
}


def index(request: HttpRequest) -> HttpResponseBase:
    administrator(request)
    listing = Listing(request)
    found = tokens.live().filter(
        Q(name__icontains=listing.search) | Q(user__username__icontains=listing.search)
    )
    if listing.exporting:
        return export_listing(listing, table_of("tokens", found, _COLUMNS))
    return render(request, "users/tokens.html", {"paged": listing.page(found)})
