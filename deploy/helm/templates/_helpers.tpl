{{- define "tine.selector" -}}
app.kubernetes.io/name: tine
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "tine.pods" -}}
{{ if .Values.cluster.zookeeper }}{{ add .Values.cluster.workers .Values.cluster.standbys }}{{ else }}1{{ end }}
{{- end }}
