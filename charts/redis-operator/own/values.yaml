# Each setting reaches the operator as a variable: someName as DECKHAND_SOME_NAME.
settings:
  # Watch nodes, to notice a cordon or a deleted node. With `namespaces`, false leaves no need for a ClusterRole.
  watchNodes: true

# One replica leads. The second takes over when the leader's node fails along with a database's.
replicas: 2

# Short, because a failover waits this long when the leader's node fails. A deposed leader can do no harm.
leaderElection:
  enabled: true
  leaseDuration: 5s
  renewDeadline: 4s
  retryPeriod: 1s
