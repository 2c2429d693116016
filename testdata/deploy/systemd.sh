#!/bin/bash
# A real systemd, for enclose.sh. It sees none of the machine's units. Changes to /etc, /var and /usr/local vanish with it.
set -eu
[ $$ = 1 ] || { echo "systemd.sh: this is only for enclose.sh" >&2; exit 1; }

ip link set lo up
mount -t tmpfs -o mode=755 run /run
mount -t sysfs -o ro sys /sys
mount -t cgroup2 cgroup /sys/fs/cgroup
mount -t tmpfs shm /dev/shm
mount --bind -o ro /proc/sys /proc/sys
for device in /dev/{console,kmsg}; do [ ! -e $device ] || mount --bind /dev/null $device; done
for dir in /etc /var /usr/local; do
	mkdir -p /run/layers$dir/{upper,work}
	mount -t overlay -o lowerdir=$dir,upperdir=/run/layers$dir/upper,workdir=/run/layers$dir/work layer $dir
done
u=/etc/systemd/system
mount -t tmpfs -o mode=755 units $u
cp /lib/systemd/system/systemd-journald.{service,socket} $u
for target in sysinit basic network shutdown; do printf '[Unit]\nDefaultDependencies=no\n' >$u/$target.target; done
printf '[Unit]\nAfter=systemd-journald.service\n[Service]\nType=oneshot\nExecStart=touch /run/enclosure-is-up\n' >$u/up.service
printf '[Unit]\nWants=systemd-journald.service up.service\n' >$u/multi-user.target
mount --make-rshared /
exec env -i container=other SYSTEMD_UNIT_PATH=$u SYSTEMD_GENERATOR_PATH=/run/none SYSTEMD_ENVIRONMENT_GENERATOR_PATH=/run/none \
	/lib/systemd/systemd --system --unit=multi-user.target
