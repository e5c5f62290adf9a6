"""Which version of a tool or a contract a page shows."""

from typing import TypeVar

from django.db.models import Model, QuerySet
from django.http import Http404, HttpRequest
from django.shortcuts import get_object_or_404

V = TypeVar("V", bound=Model)


def chosen_version(request: HttpRequest, versions: QuerySet[V], parameter: str = "version") -> V:
    number = request.GET.get(parameter)
    if number is None:
        return versions.latest("number")
    if not (number.isdecimal() and len(number) < 10):
        raise Http404
    return get_object_or_404(versions, number=int(number))
