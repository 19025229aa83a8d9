# The `tine` command, which runs jobs in SQL. From the top of a checkout:
#
#   docker build --file deploy/docker/tine.Dockerfile --tag tine .
#   docker build --file deploy/docker/tine.Dockerfile --target build --tag tine-build .
#
# The second image has all that job.Dockerfile needs to compile a job in C++.
FROM debian:12-slim AS build
WORKDIR /src/tine
COPY . .
RUN bash -ec 'source scripts/packages.sh; install_packages "${build_packages[@]}"'
RUN cmake -S . -B build -G Ninja -DCMAKE_BUILD_TYPE=Release -DTINE_TESTS=OFF
RUN cmake --build build --target tine
RUN deploy/docker/packages-for build/bin/tine >/src/packages

FROM debian:12-slim
COPY --from=build /src/packages /tmp/packages
RUN apt-get update && xargs -a /tmp/packages apt-get install -y --no-install-recommends
RUN apt-get clean && useradd --uid 10001 tine && install -d -o tine /data
COPY --from=build /src/tine/build/bin/tine /usr/local/bin/tine
USER 10001
WORKDIR /data
ENTRYPOINT ["tine"]
