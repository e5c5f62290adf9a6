from django import template

from scans.progress import progress_of

register = template.Library()
register.filter("progress", progress_of)
