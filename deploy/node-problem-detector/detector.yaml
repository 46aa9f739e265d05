# A node-problem-detector for cltrace alone, which may run beside another. Its own image has no
# Python, so its program is copied into cltrace's.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: cltrace-detector
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: cltrace-detector
roleRef:  # Kubernetes has this role built in
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: system:node-problem-detector
subjects:
  - {kind: ServiceAccount, name: cltrace-detector}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: cltrace-detector
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: cltrace-detector}
  template:
    metadata:
      labels: {app.kubernetes.io/name: cltrace-detector}
    spec:
      serviceAccountName: cltrace-detector
      # Keep this as the chart's: the pod needs the folder that the node's exporter makes.
      nodeSelector: {kubernetes.io/os: linux}
      tolerations:
        - operator: Exists
      securityContext:
        runAsNonRoot: true
        runAsUser: 10474
        runAsGroup: 10473  # the chart's userId
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        - name: copy
          image: registry.k8s.io/node-problem-detector/node-problem-detector:v1.35.2
          command: [cp, /node-problem-detector, /opt/detector/]
          securityContext: &confined
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: program, mountPath: /opt/detector}
      containers:
        - name: detector
          image: localhost/cltrace:0.2.0
          command:
            - /opt/detector/node-problem-detector
            - --config.custom-plugin-monitor=/config/cltrace-monitor.json
            - --port=0
            - --prometheus-port=0
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
          resources:
            requests: {cpu: 20m, memory: 64Mi}
            limits: {memory: 256Mi}
          securityContext: *confined
          volumeMounts:
            - {name: program, mountPath: /opt/detector, readOnly: true}
            - {name: config, mountPath: /config, readOnly: true}
            - {name: state, mountPath: /var/lib/cltrace, readOnly: true}
      volumes:
        - {name: program, emptyDir: {}}
        - {name: config, configMap: {name: cltrace-monitor}}
        - {name: state, hostPath: {path: /var/lib/cltrace, type: Directory}}
