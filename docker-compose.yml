# FIRSTVIEW_API_KEY=... FIRSTVIEW_MODEL=./model docker compose up --build
# FIRSTVIEW_MODEL and FIRSTVIEW_CONFIG are optional, and name paths on the host.
name: firstview

x-environment: &environment
  FIRSTVIEW_KAFKA: kafka:9092
  FIRSTVIEW_REDIS: redis://redis:6379
  FIRSTVIEW_DATA: /data
  FIRSTVIEW_MODEL: ${FIRSTVIEW_MODEL:+/model}
  FIRSTVIEW_CONFIG: ${FIRSTVIEW_CONFIG:+/firstview.toml}

x-worker: &worker
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 15s
  environment: *environment
  volumes:
    - data:/data
    - { type: bind, source: "${FIRSTVIEW_MODEL:-/dev/null}", target: /model, read_only: true }
    - { type: bind, source: "${FIRSTVIEW_CONFIG:-/dev/null}", target: /firstview.toml, read_only: true }
  depends_on:
    kafka: { condition: service_healthy }
    redis: { condition: service_healthy }

services:
  kafka:
    image: apache/kafka:4.1.1
    restart: unless-stopped
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://kafka:9092,CONTROLLER://kafka:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
    volumes:
      - kafka:/var/lib/kafka/data
    healthcheck:
      test: [CMD, bash, -c, "</dev/tcp/kafka/9092"]
      interval: 2s
      retries: 60

  redis:
    image: redis:8
    restart: unless-stopped
    command: [redis-server, --save, "", --appendonly, "yes"]
    volumes:
      - redis:/data
    healthcheck:
      test: [CMD, redis-cli, -e, ping]
      interval: 2s
      retries: 60

  sessions:
    <<: *worker
    command: [worker, sessions]

  scorer:
    <<: *worker
    command: [worker, scorer]

  trainer:
    <<: *worker
    command: [worker, trainer]

  gateway:
    <<: *worker
    command: [worker, gateway, --host, 0.0.0.0, --port, "8000"]
    environment:
      <<: *environment
      FIRSTVIEW_API_KEY: ${FIRSTVIEW_API_KEY:?set it to a long random secret, as from `openssl rand -hex 32`}
    ports:
      - ${FIRSTVIEW_HOST:-127.0.0.1}:${FIRSTVIEW_PORT:-8000}:8000
    ulimits:
      nofile: 65536
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:8000/readyz')"]
      interval: 5s
      start_period: 3m

volumes:
  kafka:
  redis:
  data:
