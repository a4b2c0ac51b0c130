# Redis, a learner and workers on one machine. This file has not been run.
#   SPARRING_REDIS_PASSWORD=... docker compose -f deploy/compose.yaml up --build --scale worker=4
x-sparring: &sparring
  build: { context: .., dockerfile: deploy/Dockerfile }
  init: true
  restart: unless-stopped
  depends_on: [redis]
  environment:
    SPARRING_REDIS_PASSWORD: ${SPARRING_REDIS_PASSWORD:?choose a password}

services:
  redis:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --save, "", --maxmemory, 2gb, --requirepass, "${SPARRING_REDIS_PASSWORD:?choose a password}"]

  learner:
    <<: *sparring
    stop_grace_period: 3m
    volumes: ["runs:/home/sparring/runs"]
    entrypoint: [sh, -c]
    command:
      - >-
        if [ -e runs/main/config.toml ]; then exec sparring resume runs/main --redis redis://redis:6379/0;
        else exec sparring train rocket --run runs/main --set actors=0 --redis redis://redis:6379/0; fi

  worker:
    <<: *sparring
    command: [worker, "redis://redis:6379/0", --actors, "2"]

volumes:
  runs:
