# A team's Redis and its workers. docs/team.md says what to put in .env.
name: planloop

services:
  redis:
    image: redis:7
    user: redis
    restart: unless-stopped
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?make one with openssl rand -hex 24}
    # The settings come on stdin, since a command line shows in `ps`.
    command:
      - sh
      - -c
      - |
        exec redis-server - "$$@" <<EOF
        requirepass "$$(printf %s "$$REDISCLI_AUTH" | sed 's/["\]/\\&/g')"
        appendonly yes
        appendfsync always
        maxmemory-policy noeviction
        EOF
      - redis
    ports:
      - 127.0.0.1:6379:6379
    volumes:
      - redis:/data
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 5s

  worker:
    build: .
    init: true
    restart: unless-stopped
    command: [planloop, worker, --forbid-bypass, --json]
    environment:
      PLANLOOP_REDIS_URL: redis://:${REDIS_PASSWORD}@redis:6379/0
      PLANLOOP_POOL: ${PLANLOOP_POOL:-default}
      PLANLOOP_ALLOW_REPO: ${PLANLOOP_ALLOW_REPO:-}
      PLANLOOP_COST_LIMIT: ${PLANLOOP_COST_LIMIT:-}
      PLANLOOP_SESSIONS: ${PLANLOOP_SESSIONS:-4}
      GIT_AUTHOR_NAME: planloop
      GIT_COMMITTER_NAME: planloop
      EMAIL: ${GIT_EMAIL:-planloop@example.invalid}
      # Each is passed on only if it is set.
      ANTHROPIC_API_KEY:
      CLAUDE_CODE_OAUTH_TOKEN:
      GH_TOKEN:
    volumes:
      # With no name, each replica gets a volume, and so a host id, of its own.
      - /home/planloop/state
    depends_on:
      redis:
        condition: service_healthy
    healthcheck:
      test: [CMD, planloop, worker, --health]
      interval: 30s
    # A drain waits for the running tasks, and a session may take 150 minutes.
    stop_grace_period: 3h

volumes:
  redis:
