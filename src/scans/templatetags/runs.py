from django import template

from scans.contracts import why_it_cannot_run
from scans.progress import progress_of

register = template.Library()
register.filter("progress", progress_of)
register.filter("why_it_cannot_run", why_it_cannot_run)
