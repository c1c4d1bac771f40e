#!/usr/bin/env bash
# Installs what `make test-target` needs from Debian, and unpacks an ARM Python under build/arm64.
set -euo pipefail
[[ $EUID -eq 0 ]] || { echo "the target tests make network namespaces, so run them as root" >&2; exit 2; }

packages=(gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user openssh-server openssh-client
          nftables iproute2 systemd python3)
if ! dpkg -s "${packages[@]}" >/dev/null 2>&1; then
    apt-get update -qq
    # No service is to start: the tests run an sshd of their own.
    RUNLEVEL=1 SYSTEMD_OFFLINE=1 apt-get install -qq -y --no-install-recommends "${packages[@]}"
fi

root=$PWD/build/arm64
[[ -e $root/ready ]] && exit 0
# A private apt state, so that the system gains no foreign architecture.
mkdir -p "$root"/apt/{lists,archives}/partial
touch "$root/apt/status"
apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o APT::Sandbox::User=root
     -o Dir::State="$root/apt" -o Dir::State::status="$root/apt/status" -o Dir::Cache="$root/apt")
"${apt[@]}" update
"${apt[@]}" install -y --download-only --no-install-recommends python3 libstdc++6
for package in "$root"/apt/archives/*.deb; do dpkg-deb -x "$package" "$root"; done
[[ -e $root/lib ]] || ln -s usr/lib "$root/lib"
touch "$root/ready"
