# How a script ends with a message. Sourced by the other scripts.

fail() {
  echo "scripts/${0##*/}: $*" >&2
  exit 1
}

misused() {
  echo "scripts/${0##*/}: $*; see scripts/${0##*/} --help" >&2
  exit 2
}
