# An exploration in 16 shards, as an Indexed Job (Kubernetes 1.33 or later).
# Pin VERSION to the commit under test, so that all shards run the same code.
# When the Job is over, mount the claim and run: seqsim merge /results/shard-*
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: seqsim-results
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 1Gi
---
apiVersion: batch/v1
kind: Job
metadata:
  name: seqsim-explore
spec:
  completionMode: Indexed
  completions: 16
  parallelism: 16
  backoffLimitPerIndex: 3
  podFailurePolicy:
    rules:
      # An evicted shard goes on from its last summary.
      - action: Ignore
        onPodConditions:
          - type: DisruptionTarget
      # A found failure, or bad usage, would only repeat.
      - action: FailIndex
        onExitCodes:
          containerName: explore
          operator: In
          values: [1, 2]
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: explore
          image: golang:1.26
          env:
            - name: VERSION
              value: latest
          command:
            - sh
            - -c
            - |
              go install "github.com/sequencer/sequencer/cmd/seqsim@$VERSION" || exit 3
              exec seqsim explore --runs 1000000 --shard "$JOB_COMPLETION_INDEX/16" --out "/results/shard-$JOB_COMPLETION_INDEX" --resume
          resources:
            limits:
              cpu: "2"
              memory: 2Gi
          volumeMounts:
            - name: results
              mountPath: /results
      volumes:
        - name: results
          persistentVolumeClaim:
            claimName: seqsim-results
