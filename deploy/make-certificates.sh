#!/bin/sh
# Makes a private CA in ./tls, unless one is there, and has it sign a certificate for Redis.
# Usage: make-certificates.sh NAME_OR_ADDRESS...   (all that workers may call the host)
set -eu
if [ $# = 0 ]; then
    echo "usage: $0 NAME_OR_ADDRESS..." >&2
    exit 2
fi

names=
for name; do
    case $name in
    *:*) kind=IP ;;
    *[!0-9.]*) kind=DNS ;;
    *) kind=IP ;;
    esac
    names=${names:+$names,}$kind:$name
done

certify() {
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc "$@"
}

# The closed folder guards the keys. The inner one is for mounting into a container, whose user is not ours.
mkdir -p tls/server
chmod 700 tls
chmod 755 tls/server
[ -e tls/ca.key ] || certify -days 3650 -subj "/CN=tunefarm CA" -keyout tls/ca.key -out tls/ca.crt \
    -addext keyUsage=critical,keyCertSign
certify -days 825 -subj "/CN=tunefarm Redis" -keyout tls/server/redis.key -out tls/server/redis.crt \
    -CA tls/ca.crt -CAkey tls/ca.key -addext basicConstraints=CA:FALSE -addext "subjectAltName=$names"
chmod 644 tls/server/redis.key tls/server/redis.crt
echo "Wrote tls/server/redis.crt for $names. Give workers tls/ca.crt."
