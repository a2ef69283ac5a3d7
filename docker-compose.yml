# A cluster on one machine. Start it with 'make up', which builds the image and
# puts each node's keys into that node's volume. See docs/guides/cluster.md.
x-container: &container
  image: ${CAIN_IMAGE:-cain:local}
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: json-file
    options: {max-size: 10m, max-file: "3"}

x-node: &node
  <<: *container
  # A node drains for up to 6 seconds.
  stop_grace_period: 20s
  # Without this, the name of a stopped node would be looked up outside the cluster.
  dns: [127.0.0.1]
  healthcheck:
    test: [CMD, /cainnode, health]
    interval: 3s
    timeout: 5s
    retries: 3
    start_period: 30s

services:
  n1:
    <<: *node
    ports: ["127.0.0.1:${CAIN_N1_PORT:-7411}:7400"]
    volumes: ["n1:/var/lib/cain"]
  n2:
    <<: *node
    ports: ["127.0.0.1:${CAIN_N2_PORT:-7412}:7400"]
    volumes: ["n2:/var/lib/cain"]
  n3:
    <<: *node
    ports: ["127.0.0.1:${CAIN_N3_PORT:-7413}:7400"]
    volumes: ["n3:/var/lib/cain"]
  n4:
    <<: *node
    profiles: [five]
    ports: ["127.0.0.1:${CAIN_N4_PORT:-7414}:7400"]
    volumes: ["n4:/var/lib/cain"]
  n5:
    <<: *node
    profiles: [five]
    ports: ["127.0.0.1:${CAIN_N5_PORT:-7415}:7400"]
    volumes: ["n5:/var/lib/cain"]
  # The model gateway. 'make gateway' puts an executor's key and a certificate into its volume.
  gateway:
    <<: *container
    profiles: [gateway]
    entrypoint: [/cainctl, llm, --listen, "0.0.0.0:7420", --tls-cert, /var/lib/cain/tls.pem, --tls-key, /var/lib/cain/tls.key]
    command: --executor executor ${CAIN_LLM_FLAGS:-}
    # It drains for up to 20 seconds, and then reports.
    stop_grace_period: 45s
    environment:
      CAIN_PROFILE: /var/lib/cain/profile.json
      # Besides the public CAs, an upstream may have a certificate from the cluster's own.
      SSL_CERT_FILE: /var/lib/cain/ca.pem
      OPENAI_API_KEY:
      ANTHROPIC_API_KEY:
      GEMINI_API_KEY:
    ports: ["127.0.0.1:${CAIN_GATEWAY_PORT:-7420}:7420"]
    volumes: ["gateway:/var/lib/cain"]

volumes:
  gateway:
  n1:
  n2:
  n3:
  n4:
  n5:
