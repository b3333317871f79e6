apiVersion: apps/v1
kind: Deployment
metadata:
  name: binlogd
spec:
  replicas: 2
  # A new pod has joined the election before an old one stops.
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  minReadySeconds: 10
  selector:
    matchLabels: {app.kubernetes.io/name: binlogd}
  template:
    metadata:
      labels: {app.kubernetes.io/name: binlogd}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8470"
    spec:
      # The variables for a service named binlogd would share the settings' prefix.
      enableServiceLinks: false
      automountServiceAccountToken: false
      # A leader usually stops at once. This covers the timeouts of NATS and etcd when they are down.
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      # Preferred, since a rollout on two nodes has no third for its extra pod.
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {app.kubernetes.io/name: binlogd}
            - weight: 50
              podAffinityTerm:
                topologyKey: topology.kubernetes.io/zone
                labelSelector:
                  matchLabels: {app.kubernetes.io/name: binlogd}
      containers:
        - name: binlogd
          image: binlogd
          env:
            - name: BINLOGD_CONFIG
              value: /etc/binlogd/binlogd.yaml
            - name: BINLOGD_SOURCE_PASSWORD_FILE
              value: /etc/binlogd-secrets/source-password
            - name: BINLOGD_ADMIN_TOKEN_FILE
              value: /etc/binlogd-secrets/admin-token
            - name: POD_IP
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
            # A pod's name is not in DNS. Without a scheme, the brackets suit IPv4 as well as IPv6.
            - name: BINLOGD_ADMIN_ADVERTISE
              value: "[$(POD_IP)]:8470"
          ports:
            - {name: admin, containerPort: 8470}
          # Neither probe fails for a halt, or for an outage after the replica has joined.
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 10
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 2
            timeoutSeconds: 2
          # The memory covers a change whose event has the largest size that is published, 256 MiB.
          # No limits: throttling delays lease renewals, and a snapshot of such rows takes more.
          resources:
            requests: {cpu: 250m, memory: 512Mi}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/binlogd, readOnly: true}
            - {name: secrets, mountPath: /etc/binlogd-secrets, readOnly: true}
            - {name: spool, mountPath: /tmp}
      volumes:
        - name: config
          configMap: {name: binlogd}
        - name: secrets
          secret: {secretName: binlogd, defaultMode: 288} # 0440
        # Needs room for the largest transaction, and 1 GiB for large events on their way out.
        - name: spool
          emptyDir: {}
