"""Django's settings, from the environment. docs/reference/settings.md lists the variables."""

import gc
import warnings
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import dj_database_url

from scanledger.environment import SMTP_PORTS, Environment
from scanloop.limits import MAX_FILES, MAX_UPLOAD_BYTES
from scanloop.net import commands, proxies
from scanloop.net.guard import Guard

_given = Environment.read()
# By default, a quarter of each start goes on searching the modules just loaded for garbage.
gc.set_threshold(20_000)

# A wheel keeps templates and static files inside the package. A checkout keeps them beside it.
_PACKAGE = Path(__file__).resolve().parent
_ASSETS = _PACKAGE if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent

SECRET_KEY = _given.SCANLEDGER_SECRET_KEY
SITE_URL = _given.SCANLEDGER_URL
ALLOWED_HOSTS = [urlsplit(SITE_URL).hostname, "127.0.0.1", "localhost", "[::1]"]
CSRF_TRUSTED_ORIGINS = [SITE_URL]
# With HTTPS a proxy stands in front, and it alone can reach the web server.
if SITE_URL.startswith("https://"):
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = True
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_HOST = urlsplit(SITE_URL).netloc
    SECURE_REDIRECT_EXEMPT = ["^healthz$"]
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    SECURE_HSTS_INCLUDE_SUBDOMAINS = True
    SECURE_HSTS_PRELOAD = True
    ALLAUTH_TRUSTED_PROXY_COUNT = 1  # Or one person's wrong passwords would count against everyone.

GUARD = Guard(
    networks=tuple(_given.SCANLEDGER_ALLOWED_NETWORKS),
    file_roots=tuple(_given.SCANLEDGER_FILE_ROOTS),
    commands=commands.from_environment(),
    odbc_sources=tuple(_given.SCANLEDGER_ODBC_SOURCES),
    proxy=proxies.from_environment(),
)
FILE_DROPS = _given.SCANLEDGER_FILE_DROPS == "on"

_database: dict[str, Any] = dict(dj_database_url.parse(_given.DATABASE_URL))
_database["ENGINE"] = "scanledger.operations.database"
_database["OPTIONS"] = {
    "connect_timeout": 5,
    "options": "-c jit=off",  # Compiling a query on chunks takes longer than running it.
    "pool": {"min_size": 1, "max_size": 20, "timeout": 10},
    **_database.get("OPTIONS", {}),
}
DATABASES = {"default": _database}
DATABASE_FOLDER = _given.SCANLEDGER_DATABASE_FOLDER
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

REDIS_URL = _given.REDIS_URL
_REDIS_TIMEOUTS = {"socket_timeout": 5, "socket_connect_timeout": 2}
# Holds only the counts of failed sign-ins, the codes and forms just used, and which disks are full.
CACHES = {
    "default": {
        "BACKEND": "django.core.cache.backends.redis.RedisCache",
        "LOCATION": REDIS_URL,
        "OPTIONS": _REDIS_TIMEOUTS | {"socket_timeout": 2},
    }
}

# Messages only wake workers. PostgreSQL holds the work, so one that is lost or comes twice does no
# harm.
CELERY_BROKER_URL = REDIS_URL
CELERY_BROKER_TRANSPORT_OPTIONS = {**_REDIS_TIMEOUTS, "max_retries": 0, "ack_emulation": False}
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
CELERY_BROKER_CONNECTION_RETRY_ON_STARTUP = True
CELERY_TASK_PUBLISH_RETRY = False
CELERY_TASK_DEFAULT_QUEUE = "scans"
# No scan delays these.
CELERY_TASK_ROUTES = {
    f"{app}.*": {"queue": "deliveries"}
    for app in ("approvals", "followups", "audit", "conversations", "jobs")
}
CELERY_TASK_ROUTES["assistant.*"] = {"queue": "assistant"}
CELERY_TASK_IGNORE_RESULT = True
CELERY_TASK_ACKS_LATE = True  # With a prefetch of 1, no message waits behind a busy process.
CELERY_WORKER_PREFETCH_MULTIPLIER = 1
CELERY_WORKER_CANCEL_LONG_RUNNING_TASKS_ON_CONNECTION_LOSS = False
# Or Celery closes the whole pool after each task. See scanledger.celery.
CELERY_DB_REUSE_MAX = 1_000_000
# Due times live in PostgreSQL, so beat keeps no file.
CELERY_BEAT_SCHEDULER = "celery.beat:Scheduler"
CELERY_BEAT_SCHEDULE = {
    task: {"task": task, "schedule": seconds, "options": {"expires": 30}}
    for task, seconds in {
        "scans.sweep": 1,
        "approvals.sweep": 1,
        "followups.sweep": 1,
        "conversations.sweep": 2,
        "jobs.launch": 0.5,
        "jobs.expire": 30,
        "audit.sweep": 10,
        "audit.sweep_erasures": 3,
        "followups.daily_mail": 30,
    }.items()
}

# For notices. An action that sends mail has a server of its own.
_smtp = urlsplit(_given.SCANLEDGER_SMTP_URL)
EMAIL_HOST = _smtp.hostname or ""
EMAIL_PORT = _smtp.port or SMTP_PORTS.get(_smtp.scheme, 25)
EMAIL_HOST_USER = unquote(_smtp.username or "")
EMAIL_HOST_PASSWORD = unquote(_smtp.password or "")
EMAIL_USE_TLS = _smtp.scheme == "smtp+starttls"
EMAIL_USE_SSL = _smtp.scheme == "smtps"
EMAIL_TIMEOUT = 10
DEFAULT_FROM_EMAIL = _given.SCANLEDGER_MAIL_FROM

ASSISTANT_URL = _given.SCANLEDGER_ASSISTANT_URL

INSTALLED_APPS = [
    "scanledger.accounts",  # First, so that its commands replace Django's.
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.postgres",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django.forms",
    "allauth",
    "allauth.account",
    "allauth.mfa",
    "allauth.socialaccount",
    "allauth.socialaccount.providers.openid_connect",
    "django_htmx",
    "pgtrigger",
    "scanbase.background",
    "receipts",
    "scans",
    "approvals",
    "scanledger.followups",
    "scanledger.audit",
    "scanledger.assistant",
    "scanledger.erasure",
    "scanledger",
]

MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "scanledger.middleware.freeing_connection",
    "scanledger.operations.logs.log_requests",
    "scanledger.middleware.content_policy",
    "scanledger.operations.unavailable.naming_outages",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "scanledger.middleware.page_frame",
    "scanledger.middleware.SignInRequired",
    "scanledger.accounts.totp.CodeRequired",
    "scanledger.double_posts.once_per_form",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "allauth.account.middleware.AccountMiddleware",
]

ROOT_URLCONF = "scanledger.urls"
FORM_RENDERER = "django.forms.renderers.TemplatesSetting"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_ASSETS / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
            "builtins": [
                "django.contrib.humanize.templatetags.humanize",
                "receipts.templatetags.display",
            ],
        },
    }
]
DATA_UPLOAD_MAX_MEMORY_SIZE = MAX_UPLOAD_BYTES
DATA_UPLOAD_MAX_NUMBER_FIELDS = 20_000
DATA_UPLOAD_MAX_NUMBER_FILES = MAX_FILES

STATIC_URL = "/static/"
STATICFILES_DIRS = [_ASSETS / "static"]
WHITENOISE_USE_FINDERS = True
# WhiteNoise streams synchronously. Its files are small, so buffering them under ASGI costs nothing.
warnings.filterwarnings("ignore", "StreamingHttpResponse must consume synchronous iterators")

AUTH_USER_MODEL = "accounts.User"
AUTHENTICATION_BACKENDS = ["scanledger.accounts.backend.RoleBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
ACCOUNT_ADAPTER = "scanledger.accounts.backend.ClosedSignUp"
ACCOUNT_FORMS = {
    "login": "scanledger.accounts.backend.SignInForm",
    "change_password": "scanledger.accounts.backend.PasswordForm",
    "reauthenticate": "scanledger.accounts.backend.PasswordAgainForm",
}
ACCOUNT_EMAIL_VERIFICATION = "none"
ACCOUNT_SESSION_REMEMBER = True
LOGIN_URL = LOGOUT_REDIRECT_URL = "account_login"
LOGIN_REDIRECT_URL = "overview"
PASSWORD_RESET_TIMEOUT = 24 * 3600

TOTP_ROLES = _given.SCANLEDGER_TOTP_ROLES
MFA_ADAPTER = "scanledger.accounts.totp.LockedSecrets"
MFA_SUPPORTED_TYPES = ["totp"]  # An administrator resets one that is lost.
MFA_TOTP_ISSUER = "Scanledger"
MFA_TOTP_TOLERANCE = 1
MFA_FORMS = {
    "authenticate": "scanledger.accounts.totp.CodeForm",
    "reauthenticate": "scanledger.accounts.totp.CodeAgainForm",
}

SOCIALACCOUNT_ADAPTER = "scanledger.accounts.sso.KnownPeopleOnly"
SOCIALACCOUNT_LOGIN_ON_GET = True  # The content security policy lets no form lead to another site.
_provider = {
    "provider_id": "sso",
    "name": "Single sign-on",
    "client_id": _given.SCANLEDGER_OIDC_CLIENT_ID,
    "secret": _given.SCANLEDGER_OIDC_CLIENT_SECRET,
    "settings": {"server_url": _given.SCANLEDGER_OIDC_ISSUER, "oauth_pkce_enabled": True},
}
SOCIALACCOUNT_PROVIDERS = (
    {"openid_connect": {"APPS": [_provider]}} if _given.SCANLEDGER_OIDC_ISSUER else {}
)

TIME_ZONE = "UTC"
USE_I18N = False

_OWN = ("scanledger", "approvals", "scans", "receipts", "scanbase")
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "text": {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"},
        "json": {
            "()": "pythonjsonlogger.json.JsonFormatter",
            "fmt": ["levelname", "name", "message"],
            "rename_fields": {"levelname": "level", "name": "logger"},
            "timestamp": "at",
        },
    },
    "filters": {"bare": {"()": "scanledger.operations.logs.OwnFieldsOnly"}},
    "handlers": {
        "console": {
            "class": "logging.StreamHandler",
            "formatter": _given.SCANLEDGER_LOG_FORMAT,
            "filters": ["bare"],
        }
    },
    "root": {"handlers": ["console"], "level": "WARNING"},
    "loggers": {
        "django": {"handlers": [], "level": "ERROR"},
        **{name: {"handlers": [], "propagate": True} for name in ("uvicorn", "uvicorn.error")},
        "uvicorn.access": {"handlers": [], "propagate": False},  # It would write whole addresses.
        **{name: {"level": _given.SCANLEDGER_LOG_LEVEL.upper()} for name in _OWN},
    },
}
