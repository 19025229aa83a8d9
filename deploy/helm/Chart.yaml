apiVersion: v2
name: tine
description: One Tine job, embedded or as a cluster
version: 0.2.0
