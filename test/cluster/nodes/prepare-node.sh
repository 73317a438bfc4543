#!/bin/sh
# Usage: prepare-node.sh NAME COMMAND...
# Turns new mount and UTS namespaces into those of the node NAME, then becomes COMMAND.
set -eu

echo "$1" >/proc/sys/kernel/hostname
shift

# The kubelet, containerd and the CNI plugins have these paths built in.
for folder in /run /var/log /var/lib/kubelet /var/lib/cni; do
  mkdir -p $folder
  mount -t tmpfs tmpfs $folder
done

# No namespace covers these settings, and the kubelet would change them for the whole machine. It gets stand-ins.
for name in kernel/panic kernel/panic_on_oops kernel/keys/root_maxbytes kernel/keys/root_maxkeys \
  vm/overcommit_memory vm/panic_on_oom; do
  if [ -e /proc/sys/$name ]; then
    standin=$(mktemp -p /run)
    cat /proc/sys/$name >"$standin"
    mount --bind "$standin" /proc/sys/$name
  fi
done

# Volumes propagate from here into containers. The namespace began private, so nothing propagates out of it.
mount --make-rshared /
exec "$@"
