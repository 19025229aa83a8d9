# What scripts/registry and scripts/debezium share. The caller sets `dir`, the server's directory.

cache=${XDG_CACHE_HOME:-$HOME/.cache}/tine

fail() {
  echo "scripts/${0##*/}: $*" >&2
  exit 1
}

# usage: download DIR DEPENDENCIES_XML [MAVEN_OPTION...]
download() {
  local into=$1 dependencies=$2
  shift 2
  mkdir -p "$into"
  (
    flock 9
    [[ ! -e $into/complete ]] || exit 0
    command -v mvn >/dev/null || fail "Maven is needed to download it: apt-get install maven"
    echo "Downloading into $into" >&2
    cat >"$into/pom.xml" <<POM
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>tine</groupId><artifactId>server</artifactId><version>1</version>
  <dependencies>$dependencies</dependencies>
</project>
POM
    # Their descriptions name other repositories, which are not needed.
    cat >"$into/settings.xml" <<SETTINGS
<settings><mirrors><mirror>
  <id>only-central</id><mirrorOf>*,!central</mirrorOf><url>file://$into/nowhere</url>
</mirror></mirrors></settings>
SETTINGS
    mvn -q -B -gs "$into/settings.xml" -f "$into/pom.xml" dependency:copy-dependencies \
      -DoutputDirectory="$into" "$@" >&2 || fail "Maven could not download it; its message is above"
    touch "$into/complete"
  ) 9>"$into/lock"
}

listening() {
  grep -qsE "^ *[0-9]+: [0-9A-F]+:$(printf %04X "$1") [0-9A-F:]+ 0A " /proc/net/tcp /proc/net/tcp6
}

# Below the ports that the kernel hands to clients, so it stays free while the server is down.
free_port() {
  local candidate
  while candidate=$((20000 + SRANDOM % 12000)); listening $candidate; do :; done
  echo $candidate
}

# Process ids are reused, so the process must also name this directory.
running() {
  [[ -s $dir/pid ]] && grep -qsxFz -- "-Dtine.dir=$dir" "/proc/$(<"$dir/pid")/cmdline"
}

# usage: launch READY_COMMAND JAVA_ARGUMENT...
launch() {
  local is_ready=$1
  shift
  command -v java >/dev/null || fail "it needs Java 17: apt-get install default-jre-headless"
  : >"$dir/server.log"
  setsid java -Xmx512m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:-UsePerfData \
    -Djava.net.preferIPv4Stack=true "-Dtine.dir=$dir" "$@" </dev/null >>"$dir/server.log" 2>&1 &
  local pid=$! deadline=$((SECONDS + 180))
  echo $pid >"$dir/pid"
  until $is_ready; do
    if ! kill -0 $pid 2>/dev/null || ((SECONDS > deadline)); then
      stop
      fail "it did not start. $dir/server.log ends:"$'\n'"$(tail -20 "$dir/server.log")"
    fi
    sleep 0.1
  done
}

stop() {
  running || return 0
  local pid deadline=$((SECONDS + 60))
  pid=$(<"$dir/pid")
  kill "$pid"
  while running; do
    ((SECONDS <= deadline)) || kill -9 "$pid"
    sleep 0.1
  done
  rm -f "$dir/pid"
}
