# A traced pod for Pod Security's Restricted level: it has its own exporter, and nothing of the
# node's. It needs Kubernetes 1.29. Replace the images, the command and the collector's address.
apiVersion: v1
kind: Pod
metadata:
  name: resample
  labels:
    app.kubernetes.io/name: resample
    cltrace-sidecar: "true"
spec:
  restartPolicy: Never
  securityContext:
    runAsNonRoot: true
    runAsUser: 1000
    runAsGroup: 1000
    fsGroup: 1000  # so the exporter can read the recordings, even if the worker is another user
    seccompProfile: {type: RuntimeDefault}
  initContainers:
    - name: cltrace
      image: localhost/cltrace:0.2.0
      command:
        - sh
        - -ec
        - |
          cp -r /usr/local/lib/cltrace/cltrace /opt/tracing/
          # For cltrace.why and the verdict after a traceback. The application does not see these.
          cd /usr/local/lib/cltrace/venv/lib/python3*/site-packages
          cp -r attr attrs cattrs typing_extensions.py /opt/tracing/
      securityContext: &confined
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: cltrace, mountPath: /opt/tracing}
    # As a sidecar it gets its SIGTERM after the worker has ended, and then sends what is left.
    - name: cltrace-exporter
      image: localhost/cltrace:0.2.0
      restartPolicy: Always
      command: [cltrace-exporter]
      args: [--listen=0.0.0.0:10473, --no-kernel-log, --no-nvml, --state-mb=256]
      env:
        - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
        # The store ends with the pod, so incidents must leave it.
        - {name: OTEL_EXPORTER_OTLP_ENDPOINT, value: "http://otel-collector.monitoring:4318"}
      ports:
        - {name: cltrace, containerPort: 10473}
      # The worker waits for this, so that even a short job's end finds the exporter running.
      startupProbe:
        httpGet: {path: /healthz, port: cltrace}
        periodSeconds: 1
        failureThreshold: 60
      resources:
        requests: {cpu: 50m, memory: 128Mi}
        limits: {memory: 1Gi}
      securityContext: *confined
      volumeMounts:
        - {name: recordings, mountPath: /run/cltrace}
        - {name: cltrace-state, mountPath: /var/lib/cltrace}
        - {name: cltrace-tmp, mountPath: /tmp}
  containers:
    - name: worker
      image: localhost/resample:1.0
      command: [python3, /app/resample.py]
      env:
        # This replaces the image's own PYTHONPATH: append that one here, after a colon.
        - {name: PYTHONPATH, value: /opt/tracing/cltrace/shim/boot}
        # For a program that is not Python.
        - {name: OPENCL_LAYERS, value: /opt/tracing/cltrace/native/libcltrace.so}
        - {name: CLTRACE_DIR, value: /run/cltrace}
        - name: CLTRACE_APP
          valueFrom: {fieldRef: {fieldPath: "metadata.labels['app.kubernetes.io/name']"}}
        - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
        - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
        - {name: POD_UID, valueFrom: {fieldRef: {fieldPath: metadata.uid}}}
        - {name: CONTAINER_NAME, value: worker}
        - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
      resources:
        limits: {nvidia.com/gpu: 1}
      securityContext:
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: cltrace, mountPath: /opt/tracing, readOnly: true}
        - {name: recordings, mountPath: /run/cltrace}
  volumes:
    - {name: cltrace, emptyDir: {}}
    # 30 MiB for each process that runs at once. What is used counts as the worker's memory.
    - {name: recordings, emptyDir: {medium: Memory, sizeLimit: 256Mi}}
    - {name: cltrace-state, emptyDir: {}}
    - {name: cltrace-tmp, emptyDir: {}}
---
# One for the namespace. Add the labels that your Prometheus selects.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: cltrace-sidecars
spec:
  selector:
    matchLabels: {cltrace-sidecar: "true"}
  podMetricsEndpoints:
    - port: cltrace
      interval: 15s
      relabelings:
        - {action: replace, targetLabel: job, replacement: cltrace}
        - {action: replace, targetLabel: instance, sourceLabels: [namespace, pod], separator: /}
        # The alerts then take it that this target may go.
        - {action: replace, targetLabel: sidecar, replacement: "true"}
        - {action: labeldrop, regex: pod|container|namespace|endpoint}
