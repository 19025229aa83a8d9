apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name | quote }}
  labels: {{- include "tine.selector" . | nindent 4 }}
spec:
  selector: {{- include "tine.selector" . | nindent 4 }}
  ports:
    - {name: query, port: 7000}
    - {name: http, port: 8080}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}-peers
spec:
  clusterIP: None
  # Peers must reach each other to become ready.
  publishNotReadyAddresses: true
  selector: {{- include "tine.selector" . | nindent 4 }}
  ports:
    - {name: peer, port: 7001}
{{- if .Values.cluster.zookeeper }}
---
# Peers show no token, so only the job's own pods may reach that port.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ .Release.Name | quote }}
spec:
  podSelector:
    matchLabels: {{- include "tine.selector" . | nindent 6 }}
  ingress:
    - ports: [{port: query}, {port: http}, {port: probes}]
    - ports: [{port: peer}]
      from:
        - podSelector:
            matchLabels: {{- include "tine.selector" . | nindent 14 }}
{{- end }}
