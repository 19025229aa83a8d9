# A job in C++ that `tine new` has begun. First build the image tine-build, as tine.Dockerfile says.
# Then, in the job's folder:
#
#   docker build --file PATH/job.Dockerfile --tag word-count .
FROM tine-build AS build
WORKDIR /src/job
COPY . .
RUN cmake -S . -B /src/built -DCMAKE_BUILD_TYPE=Release -DCMAKE_PREFIX_PATH=/src/tine/build
RUN cmake --build /src/built --target job && cp /src/built/bin/* /src/program
RUN /src/tine/deploy/docker/packages-for /src/program >/src/packages

FROM debian:12-slim
COPY --from=build /src/packages /tmp/packages
RUN apt-get update && xargs -a /tmp/packages apt-get install -y --no-install-recommends
RUN apt-get clean && useradd --uid 10001 tine && install -d -o tine /data
COPY --from=build /src/program /usr/local/bin/job
USER 10001
WORKDIR /data
ENTRYPOINT ["job"]
