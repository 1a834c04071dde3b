-- MLflow and Optuna each keep their schema's version in a table named alembic_version, so they cannot share a database.
CREATE DATABASE mlflow;
CREATE DATABASE optuna;
