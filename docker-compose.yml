# docs/operations.md says what to put in .env.
x-scanledger: &scanledger
  build: .
  restart: unless-stopped
  environment:
    DATABASE_URL: postgresql://scanledger:${POSTGRES_PASSWORD:?Set it in .env}@postgres/scanledger
    REDIS_URL: redis://redis/0
    SCANLEDGER_SECRET_KEY: ${SCANLEDGER_SECRET_KEY:?Set it in .env}
    SCANLEDGER_URL: ${SCANLEDGER_URL:-http://127.0.0.1:8000}
    SCANLEDGER_ALLOWED_NETWORKS: ${SCANLEDGER_ALLOWED_NETWORKS:-}
    SCANLEDGER_FILE_ROOTS: ${SCANLEDGER_FILE_ROOTS:-}
    SCANLEDGER_MCP_SERVERS: ${SCANLEDGER_MCP_SERVERS:-}
    SCANLEDGER_SMTP_URL: ${SCANLEDGER_SMTP_URL:-}
    SCANLEDGER_MAIL_FROM: ${SCANLEDGER_MAIL_FROM:-}
    SCANLEDGER_ASSISTANT_URL: ${SCANLEDGER_ASSISTANT_URL:-}
  depends_on:
    web: {condition: service_healthy} # It has migrated the database.

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    command: postgres -c max_connections=200 -c jit=off -c log_error_verbosity=terse -c log_min_error_statement=panic
    environment:
      POSTGRES_USER: scanledger
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set it in .env}
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      test: pg_isready --host 127.0.0.1 --username scanledger
      interval: 5s

  redis:
    image: redis:7.2
    restart: unless-stopped
    command: redis-server --save "" --maxmemory-policy noeviction
    healthcheck:
      test: redis-cli ping
      interval: 5s

  web:
    <<: *scanledger
    ports: ["127.0.0.1:8000:8000"]
    depends_on:
      postgres: {condition: service_healthy}
      redis: {condition: service_healthy}
    healthcheck:
      test: python -c "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/healthz')"
      interval: 5s
      start_period: 60s

  worker:
    <<: *scanledger
    command: celery --app scanledger.celery worker --queues scans --concurrency 4 --without-gossip --without-mingle

  deliveries:
    <<: *scanledger
    command: celery --app scanledger.celery worker --queues deliveries --concurrency 4 --without-gossip --without-mingle

  assistant:
    <<: *scanledger
    command: celery --app scanledger.celery worker --queues assistant --pool threads --concurrency 8 --without-gossip --without-mingle

  beat:
    <<: *scanledger
    command: celery --app scanledger.celery beat

volumes:
  postgres:
