# What scripts/registry and scripts/debezium share. The caller sets `dir`, the server's directory.

source "$(dirname "${BASH_SOURCE[0]}")/server.sh"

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
