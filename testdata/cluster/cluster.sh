#!/bin/bash
# cluster.sh [--slurm] N COMMAND...
# Runs COMMAND on host "head" (10.77.0.1) of a throwaway cluster node1..nodeN (10.77.0.11 and up, on eth0)
# and returns its status. Every node runs a real sshd; `ssh node2 hostname` works from anywhere inside.
# --slurm adds munged, slurmctld and a 2-CPU slurmd per node, for salloc, sbatch and srun.
# (Batch jobs start no sooner than 3 s after startup, so a first `sbatch --wait` takes 10 s.)
# With CLUSTER_TASK_PLUGIN=task/affinity, Slurm also pins tasks to the CPUs it granted.
# With CLUSTER_PROCTRACK=proctrack/pgid, it signals only a step's tasks and not all that is below them, as proctrack/cgroup does.
# With CLUSTER_GPUS=N, each node has that many pretend GPUs.
# All of it lives in new namespaces with no route out and vanishes when this script ends or is killed.
#
# Each host has its own name, network, /dev/shm, SysV IPC and boot id. Files and process ids are shared.
#   ip -n node2 link set eth0 down     cut node2 off ("up" heals it)
#   ip netns pids node2                list node2's processes
#   kill $(cat /run/cluster/node2/sshd.pid)    make node2 refuse new logins
#   /run/cluster/home                  home of ssh logins (put a .bashrc there)
#   /run/cluster/passwd                /etc/passwd: rewrite it in place to change the login shell
#   /run/cluster/banner                if it exists, sshd shows it at login
#   /run/cluster/{HOST/,}*.log         daemon logs
# Needs root, util-linux, iproute2, openssh-server, openssh-client; for Slurm: slurmd slurmctld slurm-client munge.
set -eEu
die() { echo "cluster: $*" >&2; exit 125; }

if [ $$ != 1 ] || [ "${1-}" != --inside ]; then
	# Our death kills unshare, whose death kills process 1 of the cluster, and with it all the rest.
	setpriv --pdeathsig KILL unshare --net --mount --uts --ipc --pid --fork --kill-child --mount-proc \
		env --default-signal=INT,QUIT bash "$0" --inside "$@" <&0 &
	wait $! # in the background so that SIGINT ends us too
	exit
fi
shift
slurm=
[ "${1-}" != --slurm ] || { slurm=1; shift; }
[[ $# -ge 2 && $1 =~ ^[1-9][0-9]*$ && $1 -le 240 ]] || die "usage: cluster.sh [--slurm] N COMMAND...  (N is 1..240)"
n=$1
shift
export PATH=$PATH:/usr/sbin:/sbin
for tool in ip ssh sshd ${slurm:+munged slurmctld slurmd sinfo}; do
	command -v $tool >/dev/null || die "$tool is not installed"
done
trap 'die "setup failed at line $LINENO"' ERR

d=/run/cluster
mount -t tmpfs -o mode=755 run /run
mount -t sysfs sys /sys
mount -t tmpfs shm /dev/shm
mkdir -p /run/sshd /run/munge $d/home/.ssh
private() { cat >"$d/${1##*/}"; mount --bind "$d/${1##*/}" "$1"; } # stdin replaces a file, in here only
{
	echo 127.0.0.1 localhost
	echo 10.77.0.1 head
	for i in $(seq $n); do echo 10.77.0.$((10 + i)) node$i; done
} | private /etc/hosts
printf '%s: files\n' passwd group hosts | private /etc/nsswitch.conf
sed "s|^root:.*|root:*:0:0::$d/home:/bin/bash|" /etc/passwd | private /etc/passwd
private /etc/shadow </dev/null

key=$d/home/.ssh/id_ed25519 # one key serves as user key and host key
ssh-keygen -q -t ed25519 -N '' -f $key
cp $key.pub $d/home/.ssh/authorized_keys
echo "* $(cat $key.pub)" >$d/home/.ssh/known_hosts
echo 'KexAlgorithms curve25519-sha256' | private /etc/ssh/ssh_config
printf '%s\n' "HostKey $key" "Banner $d/banner" 'StrictModes no' 'PasswordAuthentication no' \
	'KbdInteractiveAuthentication no' 'PrintLastLog no' 'Subsystem sftp internal-sftp' >$d/sshd_config

hostname head
ip -batch - <<-END
	link set lo up
	link add eth0 address 02:00:0a:4d:00:01 type bridge
	addr add 10.77.0.1/16 dev eth0
	link set eth0 up
END

if [ $slurm ]; then
	unset "${!SLURM_@}"
	mount -t tmpfs slurm /etc/slurm
	echo CgroupPlugin=cgroup/v1 >/etc/slurm/cgroup.conf
	cat >/etc/slurm/slurm.conf <<-END
		ClusterName=test
		SlurmctldHost=head
		SlurmUser=root
		StateSaveLocation=$d/state
		SlurmctldPidFile=$d/slurmctld.pid
		SlurmctldLogFile=$d/slurmctld.log
		SlurmdSpoolDir=$d/%n/spool
		SlurmdPidFile=$d/%n/slurmd.pid
		SlurmdLogFile=$d/%n/slurmd.log
		SlurmdParameters=config_overrides
		ProctrackType=${CLUSTER_PROCTRACK:-proctrack/linuxproc}
		TaskPlugin=${CLUSTER_TASK_PLUGIN:-task/none}
		SelectType=select/cons_tres
		SelectTypeParameters=CR_CPU
		SchedulerParameters=batch_sched_delay=0,bf_interval=1
		MailProg=/bin/true
		ReturnToService=2
		${CLUSTER_GPUS:+GresTypes=gpu}
		NodeName=node[1-$n] CPUs=2 ${CLUSTER_GPUS:+Gres=gpu:$CLUSTER_GPUS}
		PartitionName=all Nodes=ALL Default=YES OverSubscribe=YES
	END
	for i in $(seq ${CLUSTER_GPUS:-0}); do
		mknod $d/gpu$i c 1 3
		echo "Name=gpu File=$d/gpu$i"
	done >/etc/slurm/gres.conf
	(umask 077; head -c 128 /dev/urandom >$d/munge.key)
	munged --force --key-file=$d/munge.key --log-file=$d/munged.log --seed-file=$d/munge.seed </dev/null
	slurmctld </dev/null
fi

node() { # wire up node $1 and start its daemons, which put themselves in the background
	local host=node$1
	mkdir -p $d/$host/spool
	cat /proc/sys/kernel/random/uuid >$d/$host/boot_id
	ip link add $host up master eth0 type veth peer name eth0 netns $host
	printf '%s\n' 'link set lo up' "addr add 10.77.0.$((10 + $1))/16 dev eth0" 'link set eth0 up' | ip -n $host -batch -
	ip netns exec $host unshare --uts --ipc env -i PATH="$PATH" sh -ec "
		hostname $host
		mount -t tmpfs shm /dev/shm
		mount --bind $d/$host/boot_id /proc/sys/kernel/random/boot_id
		$(command -v sshd) -f $d/sshd_config -o PidFile=$d/$host/sshd.pid -E $d/$host/sshd.log
		${slurm:+slurmd -N $host}" </dev/null
}
seq -f 'netns add node%g' $n | ip -batch -
for i in $(seq $n); do node $i; done

ready() {
	for i in $(seq $n); do [ -s $d/node$i/sshd.pid ] || return 1; done
	[ ! $slurm ] || [ "$(sinfo -h -o '%D %t' 2>/dev/null)" = "$n idle" ]
}
until ready; do
	[ $SECONDS -lt 60 ] || { tail -n 5 $d/*.log $d/node1/*.log >&2 || :; die "the nodes did not come up"; }
	sleep 0.05
done

trap - ERR
set +e
"$@" # not exec: this shell is process 1 and reaps orphans
exit
