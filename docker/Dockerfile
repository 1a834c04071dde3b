FROM python:3.12-slim-bookworm

RUN apt-get update \
 && apt-get install -y --no-install-recommends ffmpeg graphviz poppler-utils tesseract-ocr tesseract-ocr-ces \
 && rm -rf /var/lib/apt/lists/*

# Installed first and by itself, since the default build of torch brings several GB of CUDA.
RUN pip install --no-cache-dir torch --index-url https://download.pytorch.org/whl/cpu

COPY . /usr/src/rulelens
RUN pip install --no-cache-dir "/usr/src/rulelens[cluster,media]"

# A new volume takes the owner of the folder that it is mounted on.
RUN useradd --create-home --uid 1000 rulelens && install -d -o rulelens -g rulelens /work /artifacts
USER 1000
WORKDIR /work
ENV HF_HOME=/work/.cache/huggingface MLFLOW_DISABLE_TELEMETRY=true MLFLOW_MODEL_CATALOG_URI=""

ENTRYPOINT ["rulelens"]
CMD ["--help"]
