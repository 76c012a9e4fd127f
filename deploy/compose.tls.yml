# Opens Redis to other hosts' workers, over TLS. Add it with: -f docker-compose.yml -f deploy/compose.tls.yml

services:
  redis:
    command:
      [--port, "6379", --dir, /data, --tls-port, "6380", --tls-auth-clients, "no",
       --tls-cert-file, /tls/redis.crt, --tls-key-file, /tls/redis.key]
    volumes: ["./tls/server:/tls:ro"]
    ports: ["${FARM_TLS_BIND:?give the address to listen on, such as 0.0.0.0:6380}:6380"]
