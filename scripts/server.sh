# What the scripts that run servers share. The caller sets `dir`, the server's directory.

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

# So many distinct ones, a line each.
free_ports() {
  local -A found=()
  while ((${#found[@]} < $1)); do found[$(free_port)]=1; done
  printf '%s\n' "${!found[@]}"
}

# Members start together, since each waits for a quorum.
start_members() {
  local member starts=() pid
  [[ -e $dir/1/member ]] || plan_members
  for member in "$dir"/[1-9]; do
    (dir=$member && start >/dev/null) &
    starts+=($!)
  done
  for pid in "${starts[@]}"; do
    wait "$pid" || { wait; stop_members; exit 1; }
  done
  sed 's/^/127.0.0.1:/' "$dir"/[1-9]/port | paste -sd,
}

# With SIGKILL, since the last ones would wait for a quorum to let them go.
stop_members() {
  local member
  for member in "$dir"/[1-9]; do
    (
      dir=$member
      ! running || kill -9 "$(<"$dir/pid")"
      while running; do sleep 0.05; done
    )
  done
}

# Does `action` to the server in `dir`, or to all the `members` in it.
act() {
  [[ $action == start || $action == stop ]] || { usage >&2; exit 2; }
  if [[ -z $members && ! -e $dir/1/member ]]; then
    $action
  else
    [[ -z $port ]] || fail "--port is for a single server"
    "${action}_members"
  fi
}
