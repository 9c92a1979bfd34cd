# shellcheck shell=bash
# Starts real services, with their state in $STATE. Call these only in the test's private namespaces:
# they change the network and the mounts, and the daemons exit with the PID namespace.

# wait_until COMMAND... retries COMMAND until it succeeds, with a timeout of 60 s.
wait_until() {
    local deadline=$((SECONDS + 60))
    until "$@" &>/dev/null; do
        if ((SECONDS > deadline)); then
            echo "timed out after 60 s: $*" >&2
            "$@" >&2
            return
        fi
        sleep 0.1
    done
}

start_daemon() {
    local name=$1
    shift
    "$@" </dev/null &>"$STATE/$name.log" &
}

# Configures this host as `head`, at 10.77.0.254 on a bridge.
start_network() {
    mount -t tmpfs tmpfs /run
    hostname head
    printf '127.0.0.1 localhost\n10.77.0.254 head\n' >"$STATE/hosts"
    mount --bind "$STATE/hosts" /etc/hosts
    ip link set lo up
    ip link add lan up type bridge
    ip address add 10.77.0.254/24 dev lan
}

# Creates three hosts as network namespaces, each attached to the bridge by a veth link with the host's name.
start_hosts() {
    local host host_index=0
    for host in web1 web2 bare; do
        host_index=$((host_index + 1))
        ip netns add "$host"
        ip link add "$host" master lan up type veth peer name eth0 netns "$host"
        ip -n "$host" address add "10.77.0.$host_index/24" dev eth0
        ip -n "$host" link set eth0 up
        ip -n "$host" link set lo up
        echo "10.77.0.$host_index $host" >>"$STATE/hosts"
    done
}

# Starts sshd on each host, with $STATE/HOST/disk mounted at $STATE/disk. None allows forwarding. `bare` has neither
# sumac-worker nor the libraries that it needs beyond those of sshd.
start_ssh() {
    mkdir -p /run/sshd "$STATE/disk"
    ssh-keygen -q -t ed25519 -N '' -f "$STATE/ssh-key"
    echo "* $(<"$STATE/ssh-key.pub")" >"$STATE/known_hosts"
    printf '%s\n' "IdentityFile $STATE/ssh-key" "UserKnownHostsFile $STATE/known_hosts" "BatchMode yes" \
        "KexAlgorithms curve25519-sha256" >"$STATE/ssh_config"
    local host home hidden_files=()
    for host in web1 web2 bare; do
        home=$STATE/$host
        mkdir -p "$home/disk" "$home/bin"
        ln -s /usr/bin/{sh,rm,head,uname,getconf,sha256sum,mkdir,mktemp,chmod,mv} "$home/bin"
        if [[ $host == bare ]]; then
            mapfile -t hidden_files < <(realpath /usr/lib/*/lib{zmq,isal,msgpackc,utf8proc,sodium,curl,expat}.so.* | sort -u)
        else
            ln -s "$BUILD/sumac-worker" "$home/bin"
        fi
        printf '%s\n' "HostKey $STATE/ssh-key" "AuthorizedKeysFile $STATE/ssh-key.pub" "StrictModes no" \
            "PidFile none" "SetEnv HOME=$home PATH=$home/bin" "AllowTcpForwarding no" "AllowStreamLocalForwarding no" \
            >"$home/sshd_config"
        # shellcheck disable=SC2016 # the inner shell expands them
        start_daemon "$host" ip netns exec "$host" bash -ec '
            mount --bind "$1/disk" "$2"
            for file in "${@:4}"; do mount --bind /dev/null "$file"; done
            exec "$3" -Def "$1/sshd_config"' bash "$home" "$STATE/disk" "$(command -v sshd)" "${hidden_files[@]}"
        wait_until ssh -F "$STATE/ssh_config" "$host" :
    done
}

is_slurm_idle() {
    [[ $(sinfo --noheader --states=idle --format=%D) == 2 ]]
}

start_slurm() {
    local directory=$STATE/slurm
    mkdir -p "$directory"/{state,node1,node2} /run/munge
    mungekey --create --keyfile="$directory/key"
    start_daemon munged munged --foreground --force --key-file="$directory/key" --seed-file="$directory/seed"
    wait_until munge --no-input
    export SLURM_CONF=$directory/slurm.conf
    cat >"$SLURM_CONF" <<END
ClusterName=test
SlurmctldHost=head
SlurmUser=root
StateSaveLocation=$directory/state
SlurmdSpoolDir=$directory/%n
SlurmdPidFile=/run/%n.pid
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0
NodeName=node[1-2] NodeHostname=head NodeAddr=head Port=[7001-7002] CPUs=2
PartitionName=all Nodes=ALL Default=YES
END
    start_daemon slurmctld slurmctld -D
    start_daemon node1 slurmd -D -N node1
    start_daemon node2 slurmd -D -N node2
    wait_until is_slurm_idle
}

# send_s3_request PATH [CURL_OPTION...] sends a signed request to MinIO.
send_s3_request() {
    curl --disable --fail --silent --show-error --cacert "$AWS_CA_BUNDLE" --aws-sigv4 aws:amz:us-east-1:s3 \
        --user "$AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY" --header 'x-amz-content-sha256: UNSIGNED-PAYLOAD' \
        "$AWS_ENDPOINT_URL/$1" "${@:2}"
}

# Starts MinIO over TLS, with a bucket named logs.
start_s3() {
    local directory=$STATE/minio
    mkdir -p "$directory/certs"
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=head -addext subjectAltName=DNS:head \
        -keyout "$directory/certs/private.key" -out "$directory/certs/public.crt" 2>/dev/null
    export AWS_ENDPOINT_URL=https://head:9000 AWS_CA_BUNDLE=$directory/certs/public.crt AWS_ACCESS_KEY_ID=tester
    AWS_SECRET_ACCESS_KEY=$(openssl rand -hex 16)
    export AWS_SECRET_ACCESS_KEY
    MINIO_ROOT_USER=$AWS_ACCESS_KEY_ID MINIO_ROOT_PASSWORD=$AWS_SECRET_ACCESS_KEY MINIO_UPDATE=off MINIO_BROWSER=off \
        start_daemon minio minio server --certs-dir "$directory/certs" "$directory/data"
    wait_until send_s3_request logs --request PUT
}

# write_kubeconfig FILE TOKEN
write_kubeconfig() {
    cat >"$1" <<END
current-context: test
contexts: [{name: test, context: {cluster: test, user: test}}]
clusters: [{name: test, cluster: {server: "https://10.77.0.254:6443", certificate-authority: $STATE/kube/apiserver.crt}}]
users: [{name: test, user: {token: "$2"}}]
END
}

# Starts only the control plane: the Job controller and garbage collector run, but there is no node to run pods.
start_kubernetes() {
    local directory=$STATE/kube token
    mkdir -p "$directory"
    token=$(openssl rand -hex 16)
    echo "$token,admin,admin,system:masters" >"$directory/tokens"
    openssl ecparam -genkey -name prime256v1 -noout -out "$directory/signing.key"
    export KUBECONFIG=$directory/config
    write_kubeconfig "$KUBECONFIG" "$token"
    start_daemon etcd etcd --data-dir "$directory/etcd"
    start_daemon kube-apiserver kube-apiserver --etcd-servers http://127.0.0.1:2379 --advertise-address 10.77.0.254 \
        --cert-dir "$directory" --token-auth-file "$directory/tokens" --authorization-mode RBAC \
        --service-cluster-ip-range 10.77.1.0/24 --service-account-issuer test \
        --service-account-key-file "$directory/signing.key" --service-account-signing-key-file "$directory/signing.key"
    wait_until kubectl get --raw /readyz
    start_daemon kube-controller-manager kube-controller-manager --kubeconfig "$KUBECONFIG" --leader-elect=false \
        --secure-port 0 --controllers job,serviceaccount,garbagecollector,root-ca-cert-publisher
    wait_until kubectl get serviceaccount default
}
