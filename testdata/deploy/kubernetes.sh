#!/bin/bash
# A one-node Kubernetes, for enclose.sh: etcd, the API server, the controller manager, the scheduler, kubelet, containerd,
# runc and CoreDNS. Pods get addresses in 10.88.0.0/16 on one bridge, and DNS names. There is no kube-proxy, so only
# headless Services work. Nothing can be pulled, so images come from image.sh.
#
# /run/kube has the kubeconfig and the daemons' logs.
set -eEu
die() { echo "kubernetes.sh: $*" >&2; exit 1; }
[ $$ = 1 ] || die "this is only for enclose.sh"
trap 'die "failed at line $LINENO"' ERR

d=/run/kube node=10.88.0.1

# Nothing that the daemons write may reach the machine.
mount -t tmpfs -o mode=755 run /run
mount -t sysfs sys /sys
mount -t cgroup2 cgroup /sys/fs/cgroup
mount -t tmpfs shm /dev/shm
mount -t tmpfs log /var/log
mkdir -p $d/{cni,lib,lib.work}
mount -t overlay -o lowerdir=/var/lib,upperdir=$d/lib,workdir=$d/lib.work lib /var/lib # kubelet and CNI insist on writing there
private() { cat >"$d/${1##*/}"; mount --bind "$d/${1##*/}" "$1"; } # stdin replaces a file, in here only
printf '%s\n' '127.0.0.1 localhost' "$node node" | private /etc/hosts
echo "nameserver $node" | private /etc/resolv.conf
# kubelet would set these for the whole machine. It is shown the values that it wants, and the rest is read-only.
for part in kernel vm fs; do mount --bind -o ro /proc/sys/$part /proc/sys/$part; done
for pair in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
	kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
	[ ! -e /proc/sys/${pair%=*} ] || echo ${pair#*=} | private /proc/sys/${pair%=*}
done
mount --make-rshared / # among ourselves: unshare has cut the ties to the machine's mounts
unset {http,https,all}_proxy {HTTP,HTTPS,ALL}_PROXY

hostname node
ip -batch - <<-END
	link set lo up
	link add cni0 address 02:00:0a:58:00:01 type bridge
	addr add $node/16 dev cni0
	link set cni0 up
END

export KUBECONFIG=$d/kubeconfig KUBECACHEDIR=$d/cache

# Their configuration.
token=$(openssl rand -hex 16)
echo "$token,admin,admin,system:masters" >$d/tokens
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=kube -addext subjectAltName=IP:$node \
	-keyout $d/key -out $d/cert 2>/dev/null # one key serves for TLS and for service accounts
cat >$KUBECONFIG <<-END
	{apiVersion: v1, kind: Config, current-context: kube, contexts: [{name: kube, context: {cluster: kube, user: admin}}],
	 clusters: [{name: kube, cluster: {server: "https://$node:6443", certificate-authority: $d/cert}}],
	 users: [{name: admin, user: {token: "$token"}}]}
END
cat >$d/containerd.toml <<-END
	version = 2
	root = "$d/containerd"
	disabled_plugins = ["io.containerd.internal.v1.opt"]
	[plugins."io.containerd.grpc.v1.cri"]
	sandbox_image = "localhost/pause:1"
	disable_cgroup = true
	disable_apparmor = true
	restrict_oom_score_adj = true
	cni = {bin_dir = "/usr/lib/cni", conf_dir = "$d/cni"}
END
cat >$d/cni/pods.conflist <<-END
	{"cniVersion": "1.0.0", "name": "pods", "plugins": [{"type": "bridge", "bridge": "cni0",
	 "ipam": {"type": "host-local", "ranges": [[{"subnet": "10.88.0.0/16", "gateway": "$node"}]]}}]}
END
cat >$d/kubelet.yaml <<-END
	apiVersion: kubelet.config.k8s.io/v1beta1
	kind: KubeletConfiguration
	authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
	authorization: {mode: AlwaysAllow}
	containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
	tlsCertFile: $d/cert
	tlsPrivateKeyFile: $d/key
	volumePluginDir: $d/volume-plugins
	clusterDNS: [$node]
	clusterDomain: cluster.local
	resolvConf: ""
	cgroupsPerQOS: false
	enforceNodeAllocatable: []
	localStorageCapacityIsolation: false
	evictionHard: {memory.available: "0%"}
	imageGCHighThresholdPercent: 100
	failSwapOn: false
	makeIPTablesUtilChains: false
	oomScoreAdj: $(cat /proc/self/oom_score_adj)
	nodeStatusUpdateFrequency: 1s
END
printf '%s\n' ".:53 {" "bind $node" errors "kubernetes cluster.local in-addr.arpa {" "kubeconfig $KUBECONFIG kube" \
	"pods insecure" "ttl 30" "}" "}" >$d/Corefile

# The daemons, each after those that it needs.
daemon() { setsid -f "$@" </dev/null &>$d/$1.log; }
await() {
	until "$@" &>/dev/null; do
		[ $SECONDS -lt 120 ] || { tail -n 5 $d/*.log >&2; die "gave up waiting for: $*"; }
		sleep 0.2
	done
}
daemon etcd --data-dir $d/etcd --listen-client-urls http://127.0.0.1:2379 --advertise-client-urls http://127.0.0.1:2379 \
	--listen-peer-urls http://127.0.0.1:2380 --heartbeat-interval 20 --election-timeout 100
daemon containerd --config $d/containerd.toml
daemon kube-apiserver --etcd-servers http://127.0.0.1:2379 --bind-address $node --advertise-address $node \
	--tls-cert-file $d/cert --tls-private-key-file $d/key --token-auth-file $d/tokens --authorization-mode AlwaysAllow \
	--service-account-issuer https://kube --service-account-key-file $d/cert --service-account-signing-key-file $d/key \
	--service-cluster-ip-range 10.89.0.0/24 --kubelet-preferred-address-types InternalIP
await test -S /run/containerd/containerd.sock
bash "$(dirname "$0")/image.sh" localhost/pause:1 /usr/bin/sleep
await kubectl get --raw /readyz
daemon kube-controller-manager --kubeconfig $KUBECONFIG --leader-elect=false --secure-port 0 --root-ca-file $d/cert \
	--service-account-private-key-file $d/key --flex-volume-plugin-dir $d/volume-plugins
daemon kube-scheduler --kubeconfig $KUBECONFIG --leader-elect=false --secure-port 0
daemon kubelet --kubeconfig $KUBECONFIG --config $d/kubelet.yaml --root-dir $d/kubelet --cert-dir $d/pki --node-ip $node
daemon coredns -conf $d/Corefile
ready() { [ "$(kubectl get node node -o 'jsonpath={.status.conditions[?(@.type=="Ready")].status}{.spec.taints}')" = True ]; }
await ready
await kubectl get serviceaccount/default configmap/kube-root-ca.crt
await getent hosts kubernetes.default.svc.cluster.local


# A machine may allow all of that, and still no container.
kubectl run trial --image localhost/pause:1 --restart Never --command -- sleep 0 >/dev/null
await kubectl wait --timeout 1s --for 'jsonpath={.status.phase}=Succeeded' pod/trial

touch /run/enclosure-is-up
sleep infinity # not exec: this shell reaps the orphans
