# The packages of Debian 12 and 13 that Tine needs, by purpose. Sourced by the other scripts.

if grep -qsx VERSION_CODENAME=bookworm /etc/os-release; then
  # Its default Boost is 1.74.
  boost_version=1.81 clang_version=16 promtool_package=prometheus
  pgbouncer_libraries=(libc-ares2 libevent-2.1-7) allocator_packages=(libmimalloc-dev)
else
  # Of its Clangs, this one formats as 16 does.
  boost_version="" clang_version=17 promtool_package=promtool
  pgbouncer_libraries=(libcares2 libevent-2.1-7t64) allocator_packages=()
fi

# To compile and test a job against an installed Tine. The .deb depends on these.
job_packages=(
  g++ cmake make pkg-config
  libboost{,-json,-url}"$boost_version"-dev libcsv-dev libfmt-dev libgtest-dev
  "${allocator_packages[@]}" libpq-dev librdkafka-dev librocksdb-dev libsimdjson-dev libspdlog-dev libssl-dev
  libthrift-dev libxxhash-dev libyaml-cpp-dev libzookeeper-mt-dev libzstd-dev zlib1g-dev
  libcctz-dev libcurl4-openssl-dev libpg-query-dev libre2-dev libsnappy-dev tzdata
)
build_packages=(
  "${job_packages[@]}" ninja-build ccache mold libcli11-dev libhowardhinnant-date-dev thrift-compiler
  libedit-dev libprotoc-dev
)
kafka_packages=(default-jre-headless maven)
test_packages=(
  libgmock-dev libbenchmark-dev protobuf-compiler openssl postgresql
  zookeeper kcat liblz4-dev "${pgbouncer_libraries[@]}"
  curl chromium chromium-driver python3-selenium libnss3-tools
  python3-confluent-kafka python3-pip python3-setuptools python3-thrift python3-venv python3-wheel
  python3-kazoo python3-psycopg2 python3-xxhash python3-zstandard python3-snappy python3-jsonschema
)
install_test_packages=(git dpkg-dev file)
dist_packages=(python3-pip python3-setuptools python3-wheel)
fuzz_packages=(clang-$clang_version libclang-rt-$clang_version-dev)
lint_packages=(git clang-{format,tidy}-$clang_version python3-venv)
# From PyPI, into the build directory.
python_lint_packages=(ruff==0.17.8 mypy==2.5.0)

# Installs those of the named packages that are missing.
install_packages() {
  if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian, so nothing is installed. Tine needs the equivalents of: $*" >&2
    return
  fi
  local package missing=() as_root=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  echo "Installing Debian packages: ${missing[*]}" >&2
  if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
      echo "That needs root, and there is no sudo. As root, run: apt-get install ${missing[*]}" >&2
      return 1
    fi
    as_root=(sudo)
  fi
  "${as_root[@]}" apt-get update -qq >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

# usage: unpack_program PACKAGE PROGRAM DIRECTORY
# Takes one program out of a package whose installation would start a server, unless the directory or
# PATH has it.
unpack_program() {
  PATH=$3:$PATH command -v "$2" >/dev/null && return
  local work
  work=$(mktemp -d)
  (cd "$work" && apt-get download -qq "$1" && dpkg-deb --extract "$1"_*.deb .) >&2 || {
    echo "The tests need $2. Put it on PATH, or run apt-get update and try again." >&2
    rm -rf "$work"
    return 1
  }
  mv "$work"/usr/*bin/"$2" "$3"
  rm -rf "$work"
}

# Into the directory of a build's programs.
unpack_test_programs() {
  unpack_program $promtool_package promtool "$1"
  unpack_program pgbouncer pgbouncer "$1"
}
