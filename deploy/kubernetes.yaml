# A coordinator in a pod, which launches its workers as a second Job.
# Set the image (twice) and the query, then: kubectl create -f deploy/kubernetes.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: sumac
---
# For S3 on EKS, give both service accounts a role, through Pod Identity or an eks.amazonaws.com/role-arn annotation.
# Elsewhere, put AWS_* variables in a Secret named s3-credentials.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: sumac-worker
---
# All that `--launch kubernetes` does. It makes a Secret, and needs no right to read one.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: sumac
rules:
  - {apiGroups: [batch], resources: [jobs], verbs: [create, delete]}
  - {apiGroups: [""], resources: [secrets], verbs: [create]}
  - {apiGroups: [""], resources: [pods], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: sumac
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: sumac}
subjects:
  - {kind: ServiceAccount, name: sumac}
---
# Merged into the workers' Job. Workers use their own S3 credentials, and spill to /var/tmp. They connect to one another on
# free ports, so a NetworkPolicy should admit TCP between pods with the label app.kubernetes.io/name=sumac-worker.
apiVersion: v1
kind: ConfigMap
metadata:
  name: sumac-workers
data:
  patch.yaml: |
    spec:
      template:
        spec:
          serviceAccountName: sumac-worker
          containers:
            - name: worker
              envFrom:
                - secretRef: {name: s3-credentials, optional: true}
              resources:
                limits: {cpu: 2, memory: 2Gi}
              volumeMounts:
                - {name: spill, mountPath: /var/tmp}
          volumes:
            - {name: spill, emptyDir: {}}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: sumac
spec:
  backoffLimit: 0
  template:
    spec:
      serviceAccountName: sumac
      restartPolicy: Never
      securityContext:
        runAsNonRoot: true
        runAsUser: 65534
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: coordinator
          image: registry.example.com/sumac
          args:
            - group
            - s3://example-logs/access/*.gz
            - --by=status
            - --launch=kubernetes:4
            - --launch-arg=--image=registry.example.com/sumac
            - --launch-arg=--patch-file=/etc/sumac/patch.yaml
            - --listen=tcp://$(POD_IP):7400 # IPv4 or IPv6; a pod's name is not in DNS
            - --wait=300
          env:
            - name: POD_IP
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
          envFrom:
            - secretRef: {name: s3-credentials, optional: true}
          resources:
            limits: {cpu: 2, memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: workers, mountPath: /etc/sumac}
      volumes:
        - name: workers
          configMap: {name: sumac-workers}
