apiVersion: v2
name: mayfly
description: A replicated cache that speaks the Redis protocol
type: application
version: 0.1.0
appVersion: 0.1.0
# The image has no shell, so a pod pauses before it stops with the sleep action.
kubeVersion: ">=1.30.0-0"
keywords: [redis, cache, raft]
