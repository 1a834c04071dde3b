name: rulelens

x-rulelens: &rulelens
  build:
    context: ..
    dockerfile: docker/Dockerfile
  init: true

# The driver reads the password from PGPASSWORD, so it needs no URL quoting and is in no URI.
x-password: &password ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD to a password of your choice}

services:
  postgres:
    image: postgres:15
    environment:
      POSTGRES_USER: rulelens
      POSTGRES_PASSWORD: *password
    volumes:
      - database:/var/lib/postgresql/data
      - ./databases.sql:/docker-entrypoint-initdb.d/databases.sql:ro
    healthcheck:
      # Over TCP, which stays closed until the databases have been created.
      test: [CMD, pg_isready, --host=127.0.0.1, --port=5432, --username=rulelens]
      interval: 3s
      retries: 40

  mlflow:
    <<: *rulelens
    entrypoint: [mlflow, server]
    command:
      - --host=0.0.0.0
      - --port=5000
      - --workers=2
      - --artifacts-destination=/artifacts
      - --allowed-hosts=mlflow:5000,localhost:5000,127.0.0.1:5000
    environment:
      MLFLOW_BACKEND_STORE_URI: postgresql+psycopg://rulelens@postgres:5432/mlflow
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"
      PGPASSWORD: *password
    ports:
      # The server has no authentication, so only this machine may reach it.
      - 127.0.0.1:5000:5000
    volumes:
      - artifacts:/artifacts
    depends_on:
      postgres: {condition: service_healthy}
    healthcheck:
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:5000/health')"]
      interval: 5s
      retries: 40

  worker:
    <<: *rulelens
    command: [run, -m, "dataset=iris,wine", "extractor=cart,ann_dt"]
    environment:
      MLFLOW_TRACKING_URI: http://mlflow:5000
      OPTUNA_STORAGE: postgresql+psycopg://rulelens@postgres:5432/optuna
      PGPASSWORD: *password
    volumes:
      - work:/work
    depends_on:
      mlflow: {condition: service_healthy}

volumes:
  artifacts:
  database:
  work:
