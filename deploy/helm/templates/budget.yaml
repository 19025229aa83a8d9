{{- if .Values.cluster.zookeeper }}
# With no standby, one pod may still go, or no machine could ever be drained.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ .Release.Name | quote }}
spec:
  maxUnavailable: {{ max 1 .Values.cluster.standbys }}
  selector:
    matchLabels: {{- include "tine.selector" . | nindent 6 }}
{{- end }}
