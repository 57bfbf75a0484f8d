name: saliq

x-environment: &environment
  SALIQ_REDIS_URL: redis://:${SALIQ_REDIS_PASSWORD}@redis:6379
  SALIQ_BLOB_URL: file:///var/lib/saliq
  SALIQ_ALLOW_HOSTS: ${SALIQ_ALLOW_HOSTS:-}
  SALIQ_CORS_ORIGINS: ${SALIQ_CORS_ORIGINS:-}
  SALIQ_RETENTION_DAYS: ${SALIQ_RETENTION_DAYS:-}

x-saliq: &saliq
  build: {context: ., target: cpu}
  restart: unless-stopped
  init: true
  environment: *environment
  depends_on:
    redis: {condition: service_healthy}
  volumes:
    - blobs:/var/lib/saliq
    - hub-cache:/home/saliq/.cache

x-worker: &worker
  <<: *saliq
  command: [saliq, worker]
  stop_grace_period: 30s
  healthcheck:
    test: [CMD, saliq, worker, --check]
    interval: 30s
    start_period: 30s

services:
  redis:
    image: valkey/valkey:8
    restart: unless-stopped
    command:
      - valkey-server
      - --requirepass
      - ${SALIQ_REDIS_PASSWORD:?set it in .env, to the output of openssl rand -hex 24}
      - --appendonly
      - "yes"
      - --appendfsync
      - always
      - --maxmemory-policy
      - noeviction
    environment:
      REDISCLI_AUTH: ${SALIQ_REDIS_PASSWORD}
    volumes:
      - redis:/data
    healthcheck:
      test: [CMD, valkey-cli, -e, ping]
      interval: 5s

  api:
    <<: *saliq
    command: [saliq, api]
    environment:
      <<: *environment
      SALIQ_HOST: 0.0.0.0
      SALIQ_PORT: "8000"
      SALIQ_REQUIRE_KEYS: "true"
    ports:
      - 127.0.0.1:8000:8000
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import os, urllib.request as r; r.urlopen('http://127.0.0.1:%s/healthz' % os.environ['SALIQ_PORT'])
      interval: 10s
      start_period: 20s

  worker: *worker

  gpu-worker:
    <<: *worker
    profiles: [gpu]
    build: {context: ., target: gpu}
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, device_ids: ["${SALIQ_GPU:-0}"], capabilities: [gpu]}

volumes:
  redis:
  blobs:
  hub-cache:
