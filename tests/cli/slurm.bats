#!/usr/bin/env bats
# The Slurm recipes, on a real one-node cluster of the test's own.
load helpers

need_slurm() {
	need_root
	need_perf
	need slurmctld slurmd sbatch munged unshare nsenter ip
	unshare --net --uts --pid --fork true || skip "cannot make namespaces"
}

# Slurm listens on every address, so it gets a network namespace that has only loopback. The
# process namespace ends every daemon with the first.
setup_file() {
	file_can_run need_slurm || return 0
	export CLUSTER=$BATS_FILE_TMPDIR SLURM_CONF=$BATS_FILE_TMPDIR/slurm.conf
	cat >"$SLURM_CONF" <<-END
		ClusterName=test
		SlurmctldHost=localhost(127.0.0.1)
		SlurmUser=root
		AuthInfo=socket=$CLUSTER/munge.socket
		StateSaveLocation=$CLUSTER/state
		SlurmdSpoolDir=$CLUSTER/spool
		SlurmctldPidFile=$CLUSTER/slurmctld.pid
		SlurmdPidFile=$CLUSTER/slurmd.pid
		ProctrackType=proctrack/linuxproc
		TaskPlugin=task/none
		MpiDefault=none
		MailProg=/bin/true
		SelectType=select/cons_tres
		SelectTypeParameters=CR_CPU
		SchedulerParameters=batch_sched_delay=0,sched_interval=1
		SlurmdParameters=config_overrides
		CommunicationParameters=NoAddrCache
		ReturnToService=2
		NodeName=localhost NodeAddr=127.0.0.1 CPUs=4
		PartitionName=all Nodes=ALL Default=YES
	END
	head -c 128 /dev/urandom >"$CLUSTER/munge.key"
	chmod 600 "$CLUSTER/munge.key"
	mkfifo "$CLUSTER/ready"
	unshare --net --uts --pid --fork --kill-child --mount-proc bash -ec '
		cd "$CLUSTER"
		trap "echo >ready" EXIT
		hostname localhost
		ip link set lo up
		# getaddrinfo() gives no IPv4 address to a machine that has only 127.0.0.1.
		ip address add 127.0.0.2/8 dev lo
		munged --force --socket "$PWD/munge.socket" --key-file "$PWD/munge.key" \
			--pid-file "$PWD/munge.pid" --log-file "$PWD/munge.log" --seed-file "$PWD/munge.seed" \
			--origin 127.0.0.1
		slurmctld -D &
		slurmd -D &
		timeout 60 srun true
		echo >ready
		wait' >"$CLUSTER/log" 2>&1 3>&- &
	export CLUSTER_PID=$!
	disown
	read -r <"$CLUSTER/ready"
}

teardown_file() {
	[ -z "${CLUSTER_PID:-}" ] || kill -KILL "$CLUSTER_PID"
}

on_cluster() {
	timeout 120 nsenter --target "$CLUSTER_PID" --net --uts "$@" || {
		cat "$CLUSTER/log" ./*.out
		return 1
	}
}

@test "each rank gets its own directory, and the merge shows the straggler" {
	on_cluster sbatch --wait --ntasks 4 "$ROOT/pipelines/profile-ranks.sbatch" out \
		sh -c "exec '$PROGRAMS/split' 0.\$((SLURM_PROCID == 2 ? 6 : 2))"
	same "$(echo out/*-rank*)" "$(echo out/localhost-rank{0,1,2,3})"
	same "$(total <out/profile.folded)" "$(cat out/*-rank*/profile.folded | total)"
	between "$(perfpipe select --rank 2 out/profile.pp | perfpipe fold | total hot_)" 0.5e9 0.7e9
	same "$(grep -o 'rank.*straggler' slurm-*.out)" "rank 2 on localhost: straggler"
}

@test "an archive is re-processed as a job array" {
	mkdir archive
	perf_record -e cpu-clock -g -o archive/1.data -- "$PROGRAMS/split" 0.1
	for copy in 2 3 4; do cp archive/1.data archive/$copy.data; done
	echo junk >archive/5.data
	on_cluster sbatch --wait --array 1-5:2 "$ROOT/pipelines/reprocess-array.sbatch" archive out
	same "$(find out/streams -name '*.status' | wc -l)" 5
	[ ! -e out/profile.pp ]
	on_cluster sbatch --wait -o merge.out "$ROOT/pipelines/reprocess-array.sbatch" archive out
	grep -q '4 whole, 0 salvaged, 1 failed' merge.out
	same "$(total <out/profile.folded)" $((4 * $(perfpipe read archive/1.data | perfpipe fold | total)))
}
