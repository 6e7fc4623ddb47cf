#!/usr/bin/env bash
# Installs those of the programs that the tests run which are missing, from Debian's or Ubuntu's packages.
# Elsewhere it names them. A test whose program is missing is skipped, or fails in CI.
set -euo pipefail
PATH="$PATH:/usr/sbin"

has() {
  for name in "$@"; do command -v "$name" >/dev/null && return; done
  return 1
}

missing=()
has "${CHROMIUM:-chromium}" chromium-browser google-chrome || missing+=(chromium fonts-liberation)
has sshd || missing+=(openssh-server)
has node || missing+=(nodejs)                  # for the CDK
has java || missing+=(openjdk-17-jre-headless) # for Spark
has mvn || missing+=(maven)                    # which fetches OpenSearch's k-NN plugin
has readelf || missing+=(binutils)
has git || missing+=(git)
[[ "$(ldconfig -p 2>/dev/null)" == *libgomp.so.1* ]] || missing+=(libgomp1) # for LightGBM
((${#missing[@]})) || exit 0

as_root=(env DEBIAN_FRONTEND=noninteractive)
[[ "$(id -u)" == 0 ]] || as_root=(sudo "${as_root[@]}")
if ! has apt-get || ! "${as_root[@]}" true; then
  echo "Some tests need these, which could not be installed: ${missing[*]}" >&2
  exit 0
fi
if ! has sshd; then
  # The tests start their own server on loopback. This file keeps the package from starting the system's.
  "${as_root[@]}" install -D -m 644 /dev/null /etc/ssh/sshd_not_to_be_run
fi
"${as_root[@]}" apt-get update -qq
"${as_root[@]}" apt-get install -qq --yes --no-install-recommends "${missing[@]}" >/dev/null
