#!/usr/bin/env bash
# Builds the emulated board in the folder $1: Debian 12 for arm64, with systemd, sshd and the real-time kernel.
# It is the board as it comes, so nothing of this project is on it. It needs root and Debian or Ubuntu.
set -euo pipefail
[[ $EUID -eq 0 ]] || exec sudo "$0" "$@"
folder=$(realpath -m "$1")

packages=(mmdebstrap debian-archive-keyring arch-test qemu-user-static qemu-system-arm e2fsprogs
          gcc-aarch64-linux-gnu libc6-dev-arm64-cross openssh-client)
if ! dpkg -s "${packages[@]}" >/dev/null 2>&1; then
    apt-get update -qq
    apt-get install -qq -y --no-install-recommends "${packages[@]}"
fi

# The packages' scripts are ARM programs. Where no systemd has told Linux how to run those, as in a
# container, do so in a mount namespace of our own, and undo it afterwards.
if ! arch-test arm64 >/dev/null; then
    exec unshare --mount bash -ec '
        formats=/proc/sys/fs/binfmt_misc
        mount -t binfmt_misc none $formats
        cat /usr/lib/binfmt.d/qemu-aarch64.conf >$formats/register
        trap "echo -1 >$formats/qemu-aarch64" EXIT
        arch-test arm64 && "$0" "$1"' "$0" "$folder"
fi

root=$(mktemp -d)
trap 'rm -rf --one-file-system "$root"' EXIT
chmod 755 "$root"
mkdir -p "$folder"
rm -f "$folder"/{key,key.pub,disk.img}
ssh-keygen -q -t ed25519 -N '' -C board -f "$folder/key"

mmdebstrap --arch=arm64 --variant=apt \
    --include=linux-image-rt-arm64,systemd-sysv,udev,dbus,libpam-systemd,openssh-server,python3,sudo,procps \
    --essential-hook='mkdir -p "$1/etc/initramfs-tools/conf.d"' \
    --essential-hook='printf "MODULES=list\nCOMPRESS=gzip\n" >"$1/etc/initramfs-tools/conf.d/small"' \
    --essential-hook='printf "virtio_pci\nvirtio_blk\next4\n" >"$1/etc/initramfs-tools/modules"' \
    --customize-hook='chroot "$1" useradd --create-home --shell /bin/bash pi' \
    --customize-hook='chroot "$1" systemctl enable systemd-networkd' \
    bookworm "$root"

echo board >"$root/etc/hostname"
echo '127.0.0.1 localhost board' >"$root/etc/hosts"
: >"$root/etc/resolv.conf"
echo '/dev/vda / ext4 defaults 0 1' >"$root/etc/fstab"
echo 'pi ALL=(ALL) NOPASSWD: ALL' >"$root/etc/sudoers.d/pi"
# With no gateway, the board reaches only the workstation, which QEMU shows to it as 10.0.2.2.
printf '[Match]\nType=ether\n[Network]\nAddress=10.0.2.15/24\nIPv6AcceptRA=no\n' >"$root/etc/systemd/network/cable.network"
install -d -o 1000 -g 1000 -m 700 "$root/home/pi/.ssh"
install -o 1000 -g 1000 -m 600 "$folder/key.pub" "$root/home/pi/.ssh/authorized_keys"

echo "board $(cat "$root/etc/ssh/ssh_host_ed25519_key.pub")" >"$folder/known_hosts"
cp "$root"/boot/vmlinuz-* "$folder/kernel"
cp "$root"/boot/initrd.img-* "$folder/initrd"
mkfs.ext4 -q -d "$root" "$folder/draft.img" 3G
mv "$folder/draft.img" "$folder/disk.img"
chown -R "${SUDO_UID:-0}:${SUDO_GID:-0}" "$folder"
