# Two targets: cpu (the default) and gpu. CUDA and cuDNN come as wheels, so both share one base.
FROM python:3.11-slim AS base
RUN useradd --uid 10001 --create-home saliq \
    && install -d -o saliq -g saliq /var/lib/saliq /home/saliq/.cache
COPY . /src
# With `--build-arg EXTRA=torch`, a worker can register models of transformers and timm.
ARG EXTRA=
RUN pip install --no-cache-dir -c /src/constraints.txt "/src${EXTRA:+[$EXTRA]}"
ENV SALIQ_BLOB_URL=file:///var/lib/saliq
EXPOSE 8000
CMD ["saliq", "worker"]

FROM base AS gpu
RUN pip install --no-cache-dir -c /src/constraints.txt "/src[gpu]"
ENV SALIQ_DEVICE=cuda NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER saliq

FROM base AS cpu
USER saliq
