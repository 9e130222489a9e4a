# Three nodes and their database. Export POSTGRES_PASSWORD (letters and digits), then:
#   docker compose -f config/compose.yaml run --rm node init
# Put  database = "${DATABASE_URL}"  at the top of config.toml in the `home` volume, and:
#   docker compose -f config/compose.yaml up -d
name: lapwing

services:
  database:
    image: docker.io/library/postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: lapwing
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    volumes:
      - database:/var/lib/postgresql/data

  node:
    build: ..
    restart: unless-stopped
    depends_on: [database]
    deploy:
      replicas: 3
    environment:
      DATABASE_URL: postgres://lapwing:${POSTGRES_PASSWORD:?}@database/lapwing
    volumes:
      - home:/data

volumes:
  database:
  home:
