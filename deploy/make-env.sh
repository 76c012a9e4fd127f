#!/bin/sh
# Writes .env, with new secrets for docker-compose.yml, in the current folder.
set -eu
if [ -e .env ]; then
    echo "error: .env is already here, and PostgreSQL keeps the password that it was first started with" >&2
    exit 1
fi

settings=$(
    for name in POSTGRES_PASSWORD REDIS_PASSWORD REDIS_WORKER_PASSWORD FARM_TOKEN; do
        secret=$(openssl rand -hex 24)
        echo "$name=$secret"
    done
    # The group that may open AMD's and Intel's GPUs has another number on every host.
    getent group render | awk -F: '{ print "RENDER_GID=" $3 }'
)
umask 077
echo "$settings" >.env
echo "Wrote .env"
