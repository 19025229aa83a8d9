# An image from deploy/docker.
image: ""
imagePullSecrets: []

# A job in SQL, for the image of `tine`: --set-file sql=job.sql. The job is named after the release.
# Leave it empty for an image that is a job in C++.
sql: ""

# More of the job's flags, such as --source=bids=kafka://kafka:9092/bids.
flags: []

cluster:
  # Without it the job is embedded, in one pod.
  zookeeper: ""   # zk://HOST:PORT/PATH
  deltaLog: ""    # kafka://HOST:PORT
  snapshots: ""   # s3://BUCKET/PREFIX
  # Only the first run uses it. After `tine rescale`, change it to match.
  workers: 2
  # With fewer standbys than workers, an upgrade pauses the job while pods restart.
  standbys: 2

# One of these two guards the job's ports.
# A Secret with tls.crt, tls.key and ca.crt. In a cluster, the certificate must name
# *.RELEASE-peers.NAMESPACE.svc, for servers and for clients.
tlsSecret: ""
# Or no TLS, on a network that you trust. It needs tokenSecret.
insecure: false
# A Secret with the key `token`.
tokenSecret: ""

# A Secret whose keys appear as files in /etc/tine/secrets, such as Kafka's properties.
filesSecret: ""
# A Secret whose keys are environment variables, such as AWS_ACCESS_KEY_ID.
environmentSecret: ""
environment: {}
# For a role in S3.
serviceAccount: ""

# The job takes its --threads and --memory from the limits.
resources:
  requests: {cpu: "2", memory: 1536Mi}
  limits: {cpu: "2", memory: 1536Mi}

disk:
  size: 10Gi
  storageClass: ""
