FROM python:3.11-slim

# LightGBM links against OpenMP.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libgomp1 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 firstview \
    && install --directory --owner firstview /data

COPY . /source
RUN pip install --no-cache-dir --constraint /source/constraints.txt /source

USER firstview
WORKDIR /data
# Compiled kernels stay on the volume, so only the first start compiles them.
ENV NUMBA_CACHE_DIR=/data/kernels
ENTRYPOINT ["firstview"]
CMD ["--help"]
