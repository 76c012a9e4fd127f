#!/bin/sh
# Starts Redis with an append-only file and two users: the default one, for the coordinator, and `worker`.
# Arguments go to redis-server. Passwords come from REDIS_PASSWORD and REDIS_WORKER_PASSWORD.
set -eu

# Redis gets only hashes, so that it cannot quote a password in a complaint about its settings.
hash_of() {
    case $(printenv "$1") in
    "" | *[!A-Za-z0-9._~-]*)
        echo "error: set $1 to letters, digits and ._~- only, as it goes into a URL" >&2
        exit 2
        ;;
    esac
    printenv "$1" | tr -d '\n' | sha256sum | cut -d ' ' -f 1
}

coordinator=$(hash_of REDIS_PASSWORD)
worker=$(hash_of REDIS_WORKER_PASSWORD)
rules=$(sed '/^#/d' "$(dirname "$0")/worker.acl" | tr '\r\n' '  ')

exec redis-server - "$@" <<SETTINGS
appendonly yes
save ""
user default on #$coordinator ~* &* +@all
user worker on #$worker $rules
SETTINGS
