# Brings up Debian's Grid Engine inside a cluster of cluster.sh: sge_qmaster on the head, and sge_execd on each node.
# Each node has two slots in the queue all.q, and the parallel environment "mpi" deals a job's slots in turn.
# The daemons' logs are /run/cluster/gridengine/spool/{qmaster,execd/*}/messages.
export SGE_ROOT=/run/cluster/gridengine SGE_CELL=default
spool=$SGE_ROOT/spool common=$SGE_ROOT/$SGE_CELL/common settings=$SGE_ROOT/settings
nodes=($(ip netns list | cut -d ' ' -f 1 | sort))

# with NAME=VALUE... copies a list of settings, with those changed.
with() {
	local setting edits=()
	for setting; do edits+=(-e "s|^${setting%%=*}[[:space:]].*|${setting%%=*} ${setting#*=}|"); done
	sed "${edits[@]}"
}

mkdir -p $common $settings $spool/{spooldb,execd,qmaster/job_scripts}
ln -s /var/lib/gridengine/{bin,lib,util,utilbin} $SGE_ROOT
echo head >$common/act_qmaster
with admin_user=none spooling_params=$spool/spooldb qmaster_spool_dir=$spool/qmaster \
	</usr/share/gridengine/default-bootstrap >$common/bootstrap
with execd_spool_dir=$spool/execd min_uid=0 min_gid=0 mailer=/bin/true login_shells=none load_report_time=00:00:01 \
	</usr/share/gridengine/default-configuration >$settings/global
/usr/lib/gridengine/spoolinit berkeleydb libspoolb $spool/spooldb init
/usr/lib/gridengine/spooldefaults configuration $settings/global
/usr/lib/gridengine/spooldefaults complexes $SGE_ROOT/util/resources/centry
/usr/lib/gridengine/spooldefaults usersets $SGE_ROOT/util/resources/usersets
/usr/lib/gridengine/spooldefaults managers root
sge_qmaster </dev/null
eventually qconf -sh

qconf -ssconf | with schedule_interval=0:0:1 flush_submit_sec=1 job_load_adjustments=NONE >$settings/scheduler
qconf -Msconf $settings/scheduler
printf '%s\n' 'pe_name mpi' 'slots 999' 'user_lists NONE' 'xuser_lists NONE' 'start_proc_args NONE' 'stop_proc_args NONE' \
	'allocation_rule $round_robin' 'control_slaves TRUE' 'job_is_first_task FALSE' 'urgency_slots min' \
	'accounting_summary FALSE' 'qsort_args NONE' >$settings/mpi
qconf -Ap $settings/mpi
# A job's TMPDIR must be one that the hosts do not share.
qconf -sq | with qname=all.q "hostlist=${nodes[*]}" pe_list=mpi slots=2 load_thresholds=NONE shell=/bin/bash \
	notify=0:0:4 tmpdir=/dev/shm >$settings/queue
qconf -Aq $settings/queue
qconf -as head
qconf -ah "$(IFS=,; echo "${nodes[*]}")"
for node in "${nodes[@]}"; do
	nsenter --target "$(</run/cluster/$node/sshd.pid)" --net --uts --ipc --mount \
		env -i PATH="$PATH" SGE_ROOT=$SGE_ROOT sge_execd </dev/null &
done
wait
all_report() { [[ -z $(qselect -qs u 2>/dev/null) ]]; }
eventually all_report
