# A pod whose image knows nothing of cltrace. Replace both images, and the command.
apiVersion: v1
kind: Pod
metadata:
  name: resample
  labels:
    app.kubernetes.io/name: resample
spec:
  restartPolicy: Never
  securityContext:
    runAsNonRoot: true
    runAsUser: 1000
    runAsGroup: 1000
    seccompProfile: {type: RuntimeDefault}
  initContainers:
    # The pod gets a copy of its own, which no upgrade of the exporter touches. On a node that has
    # just booted, it gives the exporter 30 s to prepare the folder.
    - name: cltrace
      image: localhost/cltrace:0.2.0
      command:
        - sh
        - -c
        - |
          cp -r /usr/local/lib/cltrace/cltrace /opt/tracing/
          # For cltrace.why and the verdict after a traceback. The application does not see these.
          cd /usr/local/lib/cltrace/venv/lib/python3*/site-packages
          cp -r attr attrs cattrs typing_extensions.py /opt/tracing/
          timeout 30 sh -c 'until [ -g /run/cltrace ]; do sleep 1; done' ||
              echo "cltrace: no exporter has prepared this node; going on without it"
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: cltrace, mountPath: /opt/tracing}
        - {name: recordings, mountPath: /run/cltrace, readOnly: true}
  containers:
    - name: worker
      image: localhost/resample:1.0
      command: [python3, /app/resample.py]
      env:
        # This replaces the image's own PYTHONPATH: append that one here, after a colon.
        - {name: PYTHONPATH, value: /opt/tracing/cltrace/shim/boot}
        # For a program that is not Python.
        - {name: OPENCL_LAYERS, value: /opt/tracing/cltrace/native/libcltrace.so}
        # Named, so that a folder which cannot be written is said on stderr.
        - {name: CLTRACE_DIR, value: /run/cltrace}
        - name: CLTRACE_APP
          valueFrom: {fieldRef: {fieldPath: "metadata.labels['app.kubernetes.io/name']"}}
        # Whose incident it is.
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
    - name: cltrace
      emptyDir: {}
    - name: recordings
      hostPath: {path: /run/cltrace, type: DirectoryOrCreate}
