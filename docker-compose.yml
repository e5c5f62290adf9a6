# docs/how-to/deploy.md says what to put in .env.
x-scanledger: &scanledger
  build: .
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  volumes: ["scratch:/home/scanledger", "files:/data:ro"]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  init: true
  stop_grace_period: 30s
  env_file: .env # Any other setting.
  environment:
    DATABASE_URL: postgresql://scanledger:${POSTGRES_PASSWORD:?Set it in .env}@postgres/scanledger
    REDIS_URL: redis://:${REDIS_PASSWORD:?Set it in .env}@redis/0
    SCANLEDGER_SECRET_KEY: ${SCANLEDGER_SECRET_KEY:?Set it in .env}
    SCANLEDGER_URL: ${SCANLEDGER_URL:-http://127.0.0.1:8000}
    SCANLEDGER_FILE_ROOTS: /data
    SCANLEDGER_LOG_FORMAT: ${SCANLEDGER_LOG_FORMAT:-json}
    SCANLEDGER_LOG_LEVEL: ${SCANLEDGER_LOG_LEVEL:-info}
    TMPDIR: /home/scanledger # Uploads, snapshots of files and backups pass through here, and can outgrow memory.
  depends_on:
    web: {condition: service_healthy} # It has migrated the database.

x-probe: &probe {interval: 15s, timeout: 20s, start_period: 120s}

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    command: >-
      postgres -c max_connections=200 -c shared_buffers=256MB -c max_wal_size=4GB -c jit=off
      -c log_error_verbosity=terse -c log_min_error_statement=panic -c wal_recycle=off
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
    command: redis-server --save "" --maxmemory-policy noeviction --requirepass ${REDIS_PASSWORD:?Set it in .env}
    user: redis
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?Set it in .env}
    healthcheck:
      test: redis-cli ping | grep -q PONG
      interval: 5s

  web:
    <<: *scanledger
    ports: ["127.0.0.1:8000:8000"]
    depends_on:
      postgres: {condition: service_healthy}
      redis: {condition: service_healthy}
    command: scanledger serve web --host 0.0.0.0 --processes 2
    healthcheck: {<<: *probe, test: [CMD, scanledger, alive, web]}

  scans:
    <<: *scanledger
    command: scanledger serve scans
    healthcheck: {<<: *probe, test: [CMD, scanledger, alive, scans]}

  deliveries:
    <<: *scanledger
    command: scanledger serve deliveries
    healthcheck: {<<: *probe, test: [CMD, scanledger, alive, deliveries]}

  assistant:
    <<: *scanledger
    command: scanledger serve assistant
    healthcheck: {<<: *probe, test: [CMD, scanledger, alive, assistant]}

  beat:
    <<: *scanledger
    command: scanledger serve beat
    healthcheck: {<<: *probe, test: [CMD, scanledger, alive, beat]}

volumes:
  postgres:
  files:
  scratch:
