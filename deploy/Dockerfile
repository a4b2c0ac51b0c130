# An image that trains or works. This file has not been built.
#   docker build -f deploy/Dockerfile -t sparring .
FROM python:3.12-slim

# For a learner on a GPU, pass --build-arg TORCH_OPTIONS=
ARG TORCH_OPTIONS="--index-url https://download.pytorch.org/whl/cpu"
ARG EXTRAS=rocket,redis
RUN pip install --no-cache-dir torch==2.13.0 $TORCH_OPTIONS

COPY pyproject.toml README.md LICENSE /source/
COPY src /source/src
RUN pip install --no-cache-dir "/source[$EXTRAS]" \
    && useradd --create-home sparring \
    && install -d -o sparring /home/sparring/runs

USER sparring
WORKDIR /home/sparring
ENTRYPOINT ["sparring"]
