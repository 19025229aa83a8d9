{{- if not (or .Values.tlsSecret (and .Values.insecure .Values.tokenSecret)) }}
{{- fail "set tlsSecret; or, on a network that you trust, insecure and tokenSecret" }}
{{- end }}
{{- $cluster := .Values.cluster }}
{{- $secrets := dict "tls" .Values.tlsSecret "token" .Values.tokenSecret "secrets" .Values.filesSecret }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ .Release.Name | quote }}
spec:
  serviceName: {{ .Release.Name }}-peers
  replicas: {{ include "tine.pods" . }}
  # No pod of a cluster is ready until every slot is filled.
  podManagementPolicy: Parallel
  # A cluster switches to the new build once as many of its pods are ready as there are workers.
  updateStrategy:
    type: RollingUpdate
  selector:
    matchLabels: {{- include "tine.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "tine.selector" . | nindent 8 }}
      annotations:
        tine/sql: {{ sha256sum .Values.sql | quote }}
    spec:
      {{- with .Values.serviceAccount }}
      serviceAccountName: {{ quote . }}
      {{- end }}
      automountServiceAccountToken: false
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "tine.selector" . | nindent 14 }}
      containers:
        - name: job
          image: {{ required "set image" .Values.image | quote }}
          args:
            - run
            {{- if .Values.sql }}
            - /etc/tine/job/{{ .Release.Name }}.sql
            {{- end }}
            - --data=/data/tine
            - --json-logs
            - --listen=0.0.0.0:7000
            - --http=0.0.0.0:8080
            - --probes=0.0.0.0:8081
            {{- if .Values.tlsSecret }}
            - --tls-cert=/etc/tine/tls/tls.crt
            - --tls-key=/etc/tine/tls/tls.key
            - --tls-ca=/etc/tine/tls/ca.crt
            {{- else }}
            - --insecure
            {{- end }}
            {{- if .Values.tokenSecret }}
            - --token-file=/etc/tine/token/token
            {{- end }}
            {{- if $cluster.zookeeper }}
            - {{ printf "--cluster=%s" $cluster.zookeeper | quote }}
            - {{ printf "--delta-log=%s" (required "set cluster.deltaLog" $cluster.deltaLog) | quote }}
            - {{ printf "--snapshots=%s" (required "set cluster.snapshots" $cluster.snapshots) | quote }}
            - --workers={{ $cluster.workers }}
            - --peer-listen=0.0.0.0:7001
            - --advertise=$(POD).{{ .Release.Name }}-peers.{{ .Release.Namespace }}.svc
            {{- end }}
            {{- range .Values.flags }}
            - {{ replace "$" "$$" . | quote }}
            {{- end }}
          env:
            - name: POD
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            {{- range $name, $value := .Values.environment }}
            - {name: {{ quote $name }}, value: {{ quote $value }}}
            {{- end }}
          {{- with .Values.environmentSecret }}
          envFrom:
            - secretRef: {name: {{ quote . }}}
          {{- end }}
          ports:
            - {name: query, containerPort: 7000}
            - {name: peer, containerPort: 7001}
            - {name: http, containerPort: 8080}
            - {name: probes, containerPort: 8081}
          # A restore may take an hour.
          startupProbe:
            httpGet: {path: /healthz, port: probes}
            periodSeconds: 2
            failureThreshold: 1800
          livenessProbe:
            httpGet: {path: /healthz, port: probes}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: probes}
            periodSeconds: 2
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
            {{- if .Values.sql }}
            - {name: job, mountPath: /etc/tine/job, readOnly: true}
            {{- end }}
            {{- range $name, $secret := $secrets }}{{ if $secret }}
            - {name: {{ $name }}, mountPath: /etc/tine/{{ $name }}, readOnly: true}
            {{- end }}{{ end }}
      volumes:
        - {name: tmp, emptyDir: {}}
        {{- if .Values.sql }}
        - {name: job, configMap: {name: {{ .Release.Name | quote }}}}
        {{- end }}
        {{- range $name, $secret := $secrets }}{{ if $secret }}
        - {name: {{ $name }}, secret: {secretName: {{ quote $secret }}, defaultMode: 0440}}
        {{- end }}{{ end }}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.disk.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources: {requests: {storage: {{ .Values.disk.size | quote }}}}
{{- if .Values.sql }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name | quote }}
data:
  {{ .Release.Name }}.sql: {{ toJson .Values.sql }}
{{- end }}
